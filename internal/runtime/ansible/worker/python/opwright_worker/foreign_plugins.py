"""Announces each use of a filter, test or lookup plugin that is not of the known code, and so may change its process."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any

from ansible.plugins import AnsibleJinja2Plugin
from ansible.plugins.lookup import LookupBase

from opwright_worker.core import is_known, replace


def before_each_use(announce: Callable[[], None]) -> None:
    def function_of(plugin: Any) -> Any:
        function = stock_function(plugin)
        if is_known(getattr(plugin, "_original_path", None) or "") or is_of_jinja(function):
            return function

        @functools.wraps(function)
        def announced(*args: Any, **kwargs: Any) -> Any:
            announce()
            return function(*args, **kwargs)

        return announced

    def new_lookup(stock: Callable[..., None], lookup: Any, *args: Any, **kwargs: Any) -> None:
        if not is_known(getattr(sys.modules.get(type(lookup).__module__), "__file__", None) or ""):
            announce()
        stock(lookup, *args, **kwargs)

    stock_function = AnsibleJinja2Plugin.j2_function.fget
    AnsibleJinja2Plugin.j2_function = property(function_of)
    replace(LookupBase, "__init__", new_lookup)


def is_of_jinja(function: Any) -> bool:
    return str(getattr(function, "__module__", "")).startswith("jinja2.")
