"""Finds each function of Ansible and its libraries that the worker or a callback has replaced in this process."""

import inspect
import re
import sys
from collections.abc import Iterator
from typing import Any

from ansible.plugins.lookup import LookupBase

from opwright_worker.hooks import HOOKS

OURS = re.compile("/opwright_worker/|/opwright/runtime/")
THEIRS = re.compile(r"(ansible|ansible_collections\.kubernetes|jinja2|kubernetes|urllib3|yaml)(\.|$)")


def name_of(definition: Any) -> str:
    module = sys.modules[definition.__module__]
    path = module.__name__.replace(".", "/") + ("/__init__.py" if hasattr(module, "__path__") else ".py")
    return f"{path}:{definition.__qualname__}"


def is_ours(value: Any) -> bool:
    return inspect.isfunction(value) and bool(OURS.search(value.__code__.co_filename))


def hooks_in(module: Any) -> Iterator[str]:
    for name, value in list(vars(module).items()):
        if is_ours(value) and not name.startswith("__"):
            yield name_of(inspect.unwrap(value))
        elif inspect.isclass(value) and value.__module__ == module.__name__:
            yield from (f"{name_of(value)}.{method}" for method, function in vars(value).items() if is_ours(function))


class LookupModule(LookupBase):
    def run(self, terms: Any, variables: Any = None, **kwargs: Any) -> list[Any]:
        hooks = [hook for name, module in list(sys.modules.items()) if THEIRS.match(name) for hook in hooks_in(module)]
        listed = [f"{name}." for names in HOOKS.values() for name in names]
        # The table may have a whole class for one of its methods, or the methods that matter for a whole class.
        unlisted = [hook for hook in hooks if not any(f"{hook}.".startswith(n) or n.startswith(f"{hook}.") for n in listed)]
        return [{"all": hooks, "unlisted": unlisted}]
