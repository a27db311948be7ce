"""Compares the installed source of what hooks.py lists with that of the releases that were tested. It imports none of it."""

from __future__ import annotations

import ast
import functools
import hashlib
import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

# For each name in hooks.py, this has each digest with the releases that have it. hack/digests.py writes it.
TESTED = Path(__file__).with_name("digests.json")
ABSENT = "absent"
VERSION = re.compile(r"""^[ _"]*version[_"]*\s*[:=]\s*["']?(\d[\w.]*)""", re.MULTILINE)


class Package(NamedTuple):
    name: str
    folder: str
    version_files: tuple[str, ...]


PACKAGES = (
    Package("ansible-core", "ansible/", ("release.py",)),
    Package("Jinja2", "jinja2/", ("__init__.py",)),
    Package("the Kubernetes client", "kubernetes/", ("__init__.py",)),
    Package("kubernetes.core", "ansible_collections/kubernetes/core/", ("MANIFEST.json", "galaxy.yml")),
)


class Release(NamedTuple):
    """One copy of a package, below a folder of Python's or Ansible's search path."""

    package: Package
    root: str

    def version(self) -> str:
        files = [Path(self.root, self.package.folder, name) for name in self.package.version_files]
        found = VERSION.search("".join(file.read_text() for file in files if file.exists()))
        return found[1] if found else "of no known version"

    def digests(self, hooked: Iterable[str]) -> dict[str, str]:
        return {name: digest(self.root, name) for name in hooked if name.startswith(self.package.folder)}

    def mismatches(self, hooked: Iterable[str]) -> dict[str, str]:
        """Returns the digests that differ from those of the tested release that comes closest."""
        digests, tested = self.digests(hooked), read_tested()
        releases = {name: tested[name].get(found, "").split() for name, found in digests.items()}
        every = sorted({release for matching in releases.values() for release in matching})
        differing = [{name: digests[name] for name in digests if release not in releases[name]} for release in every]
        return min(differing, key=len, default=digests)


def find_releases(roots: Iterable[str]) -> list[Release]:
    """Returns the first copy of each package."""
    found: dict[Package, Release] = {}
    for root in roots:
        for package in PACKAGES:
            if any(Path(root, package.folder, name).exists() for name in (*package.version_files, "plugins/modules/k8s.py")):
                found.setdefault(package, Release(package, root))
    return list(found.values())


@functools.cache
def read_tested() -> dict[str, dict[str, str]]:
    return dict(json.loads(TESTED.read_bytes()))


def digest(root: str, hooked: str) -> str:
    """Covers a whole file, or the definition that is named after a colon. Blank lines and lines of comment do not count."""
    file, _, name = hooked.partition(":")
    try:
        source = Path(root, file).read_text(encoding="utf-8")
    except OSError:
        return ABSENT
    lines = definition(source, name) if name else source.splitlines()
    code = [line.rstrip() for line in lines if line.strip()[:1] not in ("", "#")]
    return hashlib.sha256("\n".join(code).encode()).hexdigest()[:16] if code else ABSENT


def definition(source: str, qualified_name: str) -> list[str]:
    """Returns the lines of all that define the name, since overloads do so several times and the last one counts."""
    nodes: list[ast.stmt] = parse(source).body
    *classes, last = qualified_name.split(".")
    for name in classes:
        nodes = [inner for node in nodes if isinstance(node, ast.ClassDef) and node.name == name for inner in node.body]
    lines, found = source.split("\n"), []
    for node in nodes:
        if last in (getattr(node, "name", None), *(getattr(each, "id", None) for each in getattr(node, "targets", ()))):
            first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
            found += lines[first - 1 : node.end_lineno]
    return found


@functools.lru_cache(maxsize=1)
def parse(source: str) -> ast.Module:
    return ast.parse(source)
