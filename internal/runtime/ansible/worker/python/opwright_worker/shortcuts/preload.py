"""Imports in the parent the plugins, modules and libraries that runs have needed, as far as they are not foreign."""

from __future__ import annotations

import contextlib
import importlib.util
import sys
from collections.abc import Callable, Iterable
from importlib.machinery import ModuleSpec, SourceFileLoader
from os.path import samefile
from pathlib import Path
from typing import Any, NamedTuple

import ansible.cli
from ansible.plugins import loader

from opwright_worker.core import ANSIBLE_FOLDER, find_kubeconfig, replace
from opwright_worker.foreign_plugins import is_foreign
from opwright_worker.lessons import Notes
from opwright_worker.settings import Request, Settings
from opwright_worker.shortcuts import Shortcut

PACKAGES = {"ansible", *getattr(sys, "stdlib_module_names", ())}
# What kubernetes.core imports only once it needs it.
LIBRARIES = ("kubernetes.client.api.", "kubernetes.client.models.", "jsonpatch", "jsonpointer")
LOADERS = {each.package: each for _, each in loader.get_all_plugin_loaders()}
# Loaded before the first run, which would otherwise share this cost with every run beside it.
USUAL_IMPORTS = ("ansible.module_utils.basic", "ansible.modules.setup", "ansible.plugins.strategy.linear", "kubernetes")
USUAL_FROM_COLLECTIONS = ("ansible_collections.kubernetes.core.plugins.modules.k8s",)
# Every run loads all plugins of these kinds.
USUAL_PLUGINS = ("become", "callback", "connection", "inventory", "shell")


def install(settings: Settings) -> Shortcut:
    return Preload(settings)


class Import(NamedTuple):
    module: str

    def load(self) -> None:
        importlib.import_module(self.module)


class Plugin(NamedTuple):
    package: str
    name: str
    module: str
    path: str

    def load(self) -> None:
        """Does the costly part of loading, but resolves no name: in a later run that may find the project's plugin."""
        if self.module not in sys.modules:
            source = SourceFileLoader(self.module, self.path)
            module = importlib.util.module_from_spec(ModuleSpec(self.module, source, origin=self.path))
            module.__file__ = self.path
            source.exec_module(module)
            sys.modules[self.module] = module
        LOADERS[self.package]._load_config_defs(self.name, sys.modules[self.module], self.path)


class Preload(Shortcut):
    def __init__(self, settings: Settings) -> None:
        loader.init_plugin_loader()
        # A collection beside a playbook outranks the installed one, but only for that playbook.
        self.shares_collections = not any(Path(each, "collections").is_dir() for each in settings.playbook_folders)
        self.tried: set[Import | Plugin] = set()
        self.stock_imports = set(sys.modules)

        # Of one run.
        self.notes: Notes | None = None
        sys.meta_path.insert(0, self)
        replace(ansible.cli, "init_plugin_loader", lambda *_: None)
        replace(loader.PluginLoader, "_load_config_defs", self.note_plugin)
        replace(loader.PluginLoader, "_load_module_source", self.load_source)

        self.learn(map(Import, USUAL_IMPORTS + (USUAL_FROM_COLLECTIONS if self.shares_collections else ())))
        self.learn(
            Plugin(f"ansible.plugins.{kind}", file.stem, f"ansible.plugins.{kind}.{file.stem}", str(file))
            for kind in USUAL_PLUGINS
            for file in sorted(Path(ANSIBLE_FOLDER, "plugins", kind).glob("[a-z]*.py"))
        )

    def load_source(self, stock: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Ansible goes by name alone, so its own plugin, loaded ahead or by an earlier task, would hide the project's."""
        module, path = stock(*args, **kwargs), kwargs.get("path") or args[-1]
        if module.__name__ in self.stock_imports or module.__file__ == path or samefile(module.__file__, path):
            return module
        sys.modules.pop(module.__name__, None)
        return stock(*args, **kwargs)

    def note_plugin(self, stock: Callable[..., None], kind: Any, name: str, module: Any, path: str) -> None:
        # A plugin of the project is filed under ansible.plugins too, so the file decides.
        if self.may_load(path):
            self.note(Plugin(kind.package, name, module.__name__, path))
        stock(kind, name, module, path)

    def find_spec(self, name: str, path: Any, target: Any = None) -> None:
        """Python asks this of each import, in whichever fork. It finds nothing, and only takes a note."""
        package = name.partition(".")[0]
        if package in PACKAGES or name.startswith(LIBRARIES) or self.may_load(f"/{name.replace('.', '/')}.py"):
            self.note(Import(name))

    def may_load(self, path: str) -> bool:
        return not is_foreign(path) and (self.shares_collections or path.startswith(ANSIBLE_FOLDER))

    def note(self, needed: Import | Plugin) -> None:
        if self.notes and needed not in self.tried:
            self.notes.add(needed)

    def begin(self, request: Request) -> None:
        self.notes = Notes(Path(request.folder, "preload.notes"))
        find_kubeconfig()

    def end(self) -> list[Import | Plugin]:
        return list(dict.fromkeys(self.notes or ()))

    def learn(self, lesson: Iterable[Import | Plugin]) -> None:
        for needed in lesson:
            self.tried.add(needed)
            # Whatever fails here is tried again by the run that needs it, which then reports it.
            with contextlib.suppress(Exception):
                needed.load()
