"""Copies the keywords of tasks in bulk. Ansible sets each by itself, and copies a whole block at every include."""

from __future__ import annotations

import copy
import functools
from typing import Any

from ansible.playbook import attribute, base

from opwright_worker.lessons import Lessons
from opwright_worker.settings import Settings
from opwright_worker.shortcuts import Shortcut

UNSET = attribute.Sentinel
KEPT = ("_loader", "_variable_manager", "_origin", "_validated", "_finalized", "_uuid", "_ds")
UNCHANGING = frozenset({bool, int, str, type(None)})


def install(_settings: Settings, _lessons: Lessons) -> Shortcut:
    base.FieldAttributeBase.copy = duplicate
    return Shortcut()


@functools.cache
def blank(kind: Any) -> dict[str, Any]:
    """Where a class stores its keywords, with what they are until they are set."""
    return {f"_{name}": getattr(kind, f"_{name}", UNSET) for name in kind.fattributes}


def duplicate(original: Any) -> Any:
    kind: Any = type(original)
    try:
        new = kind()
    except RecursionError as problem:
        raise base.AnsibleError(
            "Exceeded maximum object depth. This may have been caused by excessive role recursion."
        ) from problem
    keywords, fields = blank(kind), vars(new)
    fields.update(keywords)
    for name, value in vars(original).items():
        if value is UNSET:
            continue
        if name in keywords:
            fields[name] = value if type(value) in UNCHANGING else copy.copy(value)
        elif name in KEPT:
            fields[name] = value
    return new
