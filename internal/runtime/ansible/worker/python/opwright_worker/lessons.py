"""What a run found costly and the parent does once for all later ones: imports, plugins and cached text."""

from __future__ import annotations

import contextlib
import importlib.util
import itertools
import os
import pickle
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from typing import Any, NamedTuple

from ansible.plugins import loader

from opwright_worker.core import ANSIBLE_FOLDER, is_published, replace
from opwright_worker.settings import Settings

MAX_CACHE_BYTES = 32 << 20
# What kubernetes.core imports only once it needs it.
LIBRARIES = ("kubernetes.client.api.", "kubernetes.client.models.", "jsonpatch", "jsonpointer")
LOADERS = {each.package: each for _, each in loader.get_all_plugin_loaders()}
# Loaded before the first run, which would otherwise share this cost with every run beside it.
USUAL_IMPORTS = ("ansible.module_utils.basic", "ansible.modules.setup", "ansible.plugins.strategy.linear", "kubernetes")
USUAL_FROM_COLLECTIONS = ("ansible_collections.kubernetes.core.plugins.modules.k8s",)
# Every run loads all plugins of these kinds.
USUAL_PLUGINS = ("become", "callback", "connection", "inventory", "shell")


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


class Lessons:
    def __init__(self, settings: Settings) -> None:
        self.folder = Path(settings.home, "lessons")
        self.folder.mkdir(exist_ok=True)
        # A collection beside a playbook outranks the installed one, but only for that playbook.
        self.shares_collections = not any(Path(each, "collections").is_dir() for each in settings.playbook_folders)
        self.cache: dict[Any, bytes] = {}
        self.cache_bytes = 0
        self.tried: set[Any] = set()
        self.stock_imports = set(sys.modules)

        # Of one run.
        self.shared: dict[Any, bytes] = {}
        self.plugins: set[Plugin] = set()
        self.inherited = 0
        replace(loader.PluginLoader, "_load_config_defs", self.note_plugin)
        replace(loader.PluginLoader, "_load_module_source", self.load_source)

    def load_usual(self) -> None:
        plugins = [
            Plugin(f"ansible.plugins.{kind}", file.stem, f"ansible.plugins.{kind}.{file.stem}", str(file))
            for kind in USUAL_PLUGINS
            for file in sorted(Path(ANSIBLE_FOLDER, "plugins", kind).glob("[a-z]*.py"))
        ]
        self.load([*USUAL_IMPORTS, *(USUAL_FROM_COLLECTIONS if self.shares_collections else ())], plugins)

    def load_source(self, stock: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Ansible goes by name alone, so its own plugin, loaded ahead or by an earlier task, would hide the project's."""
        module, path = stock(*args, **kwargs), kwargs.get("path") or args[-1]
        if module.__name__ in self.stock_imports or module.__file__ == path or os.path.samefile(module.__file__, path):
            return module
        sys.modules.pop(module.__name__, None)
        return stock(*args, **kwargs)

    def note_plugin(self, stock: Callable[..., None], kind: Any, name: str, module: Any, path: str) -> None:
        self.plugins.add(Plugin(kind.package, name, module.__name__, path))
        stock(kind, name, module, path)

    def begin(self) -> None:
        self.plugins.clear()
        self.inherited = len(sys.modules)

    def publish(self) -> None:
        # Even reading the parent's names would unshare their pages.
        added = list(itertools.islice(reversed(sys.modules), max(0, len(sys.modules) - self.inherited)))
        imports = [name for name in reversed(added) if name not in self.tried and self.may_import(name)]
        plugins = [plugin for plugin in self.plugins if plugin not in self.tried and self.may_import(plugin.module)]
        shared = self.shared if self.cache_bytes < MAX_CACHE_BYTES else {}
        if imports or plugins or shared:
            # A lesson is only a saving, so a full disk must not fail the run.
            with contextlib.suppress(OSError):
                aside = Path("lesson")
                aside.write_bytes(pickle.dumps((imports, plugins, shared)))
                aside.replace(self.folder / str(os.getpid()))

    def may_import(self, name: str) -> bool:
        # A plugin of the project is filed under ansible.plugins too, so the file decides.
        path = getattr(sys.modules.get(name), "__file__", None) or ""
        if is_published(path):
            return self.shares_collections or path.startswith(ANSIBLE_FOLDER)
        return name.partition(".")[0] in sys.stdlib_module_names or name.startswith(LIBRARIES)

    def absorb(self) -> None:
        for lesson in self.folder.iterdir():
            imports, plugins, shared = pickle.loads(lesson.read_bytes())
            lesson.unlink()
            self.load(imports, plugins)
            for key, value in shared.items():
                if key not in self.cache and self.cache_bytes < MAX_CACHE_BYTES:
                    self.cache[key] = value
                    self.cache_bytes += len(value) + len(key[0])

    def load(self, imports: list[str], plugins: list[Plugin]) -> None:
        # Whatever fails here is tried again by the run that needs it, which then reports it.
        for name in imports:
            with contextlib.suppress(Exception):
                importlib.import_module(name)
        for plugin in plugins:
            with contextlib.suppress(Exception):
                plugin.load()
        self.tried.update(imports, plugins)
