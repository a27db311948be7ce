"""Finds each plugin once in a run. Ansible searches folders and collections anew for every task and every template."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable
from typing import Any

from ansible.plugins.loader import Jinja2Loader, PluginLoader
from ansible.utils.collection_loader import AnsibleCollectionRef

from opwright_worker.core import replace
from opwright_worker.settings import Settings
from opwright_worker.shortcuts import Shortcut


def install(_settings: Settings) -> Shortcut:
    return Plugins()


class Plugins(Shortcut):
    def __init__(self) -> None:
        self.found: dict[Any, Any] = {}
        replace(PluginLoader, "_clear_caches", self.forget)
        replace(PluginLoader, "find_plugin_with_context", self.find)
        replace(Jinja2Loader, "get_with_context", self.find_for_jinja)
        # These depend only on their arguments and on Ansible's own files.
        PluginLoader._get_package_paths = functools.cache(PluginLoader._get_package_paths)
        AnsibleCollectionRef.is_valid_fqcr = staticmethod(functools.cache(AnsibleCollectionRef.is_valid_fqcr))

    def begin(self, _request: Any) -> None:
        self.found.clear()

    def forget(self, stock: Callable[..., None], loader: Any) -> None:
        """A role or a playbook has added a folder, whose plugins outrank Ansible's."""
        self.found.clear()
        stock(loader)

    def find(self, stock: Callable[..., Any], loader: Any, *args: Any, **kwargs: Any) -> Any:
        key = loader, repr((args, kwargs))
        if key not in self.found:
            context = stock(loader, *args, **kwargs)
            # A task may yet install what is missing, and a deprecation is reported with each task.
            if not context.resolved or context.deprecated or context.error_list:
                return context
            self.found[key] = context
        context = copy.copy(self.found[key])
        context.redirect_list = context.redirect_list.copy()
        return context

    def find_for_jinja(self, stock: Callable[..., Any], loader: Any, name: str, *args: Any, **kwargs: Any) -> Any:
        """For each of Jinja's own filters and tests, all of Ansible's are gone through first."""
        if result := self.found.get((loader, name)):
            return result
        result = stock(loader, name, *args, **kwargs)
        if result.object is None and "." not in name:
            self.found[loader, name] = result
        return result
