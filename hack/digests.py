"""Records the digests of what the warm worker hooks, for each package that is found in the given folders.

Usage: digests.py FOLDER...

A folder is a site-packages, or holds ansible_collections. The digests of other releases are kept. Record a release only
if the differential tests pass on it, since users of that release then get every shortcut.
"""

from __future__ import annotations

import json
import re
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "internal/runtime/ansible/worker/python"))

from opwright_worker import digests, hooks


def by_number(version: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d+", version)]


def main(folders: list[str]) -> str | None:
    hooked = sorted({name for names in hooks.HOOKS.values() for name in names})
    earlier = digests.read_tested()
    table = {
        name: {version: digest for digest, versions in earlier.get(name, {}).items() for version in versions.split()}
        for name in hooked
    }
    for folder in folders:
        releases = digests.find_releases([folder])
        if not releases:
            return f"{folder} has no package that is hooked: give a site-packages, or a folder with ansible_collections"
        for release in releases:
            for name, digest in release.digests(hooked).items():
                table[name][release.version()] = digest

    for package in digests.PACKAGES:
        recorded = [set(table[name]) for name in hooked if name.startswith(package.folder)]
        if lacking := set.union(*recorded) - set.intersection(*recorded):
            return f"a new hook has no digest for {package.name} {', '.join(sorted(lacking, key=by_number))}: add their folders"

    tested: dict[str, dict[str, str]] = {name: {} for name in hooked}
    for name, by_version in table.items():
        for version in sorted(by_version, key=by_number):
            digest = by_version[version]
            tested[name][digest] = f"{tested[name].get(digest, '')} {version}".lstrip()
    digests.TESTED.write_text(json.dumps(tested, indent=2) + "\n")
    return None


sys.exit(main(sys.argv[1:]))
