"""Imports each of the Kubernetes client's hundreds of generated classes when it is first named. Ansible uses a few."""

from __future__ import annotations

import importlib
import re
import sys
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

from opwright_worker.settings import Settings
from opwright_worker.shortcuts import Shortcut

PACKAGES = ("kubernetes.client", "kubernetes.client.api", "kubernetes.client.models")
GENERATED = re.compile(r"^from (kubernetes\.client\.(?:api|models)\.\w+) import (\w+)$", re.MULTILINE)


def install(_settings: Settings) -> Shortcut:
    sys.meta_path.insert(0, Finder())
    return Shortcut()


class Finder:
    def find_spec(self, name: str, path: Any, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target) if name in PACKAGES else None
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = Loader(name, spec.loader.path)
        return spec


class Loader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        source = self.get_source(self.name) or ""
        homes = {name: home for home, name in GENERATED.findall(source)}
        submodules = {home.removeprefix(self.name + ".").partition(".")[0] for home in homes.values()}

        def names() -> list[str]:
            return sorted({*vars(module), *homes, *submodules})

        def find(name: str) -> Any:
            if name in homes:
                return getattr(importlib.import_module(homes[name]), name)
            if name in submodules:
                return importlib.import_module(f"{self.name}.{name}")
            if name == "__all__":
                return [each for each in names() if not each.startswith("_")]
            raise AttributeError(f"module {self.name!r} has no attribute {name!r}")

        vars(module).update(__getattr__=find, __dir__=names)
        exec(compile(GENERATED.sub("", source), self.path, "exec"), vars(module))
