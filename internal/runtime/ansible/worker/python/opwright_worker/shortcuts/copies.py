"""Ansible copies variables over and over, before 2.19 at each use. This does the same copying with far fewer calls."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

from opwright_worker.core import TAGGED, replace
from opwright_worker.settings import Settings
from opwright_worker.shortcuts import Shortcut

if TAGGED:
    from ansible.module_utils._internal._datatag import (
        _AnsibleTaggedDict,
        _AnsibleTaggedInt,
        _AnsibleTaggedList,
        _AnsibleTaggedStr,
    )

    SCALARS = [_AnsibleTaggedStr, _AnsibleTaggedInt]
    MAPS, LISTS = {dict, _AnsibleTaggedDict}, {list, _AnsibleTaggedList}
else:
    from ansible.parsing.yaml.objects import AnsibleMapping, AnsibleSequence, AnsibleUnicode
    from ansible.template import Templar
    from ansible.utils.unsafe_proxy import AnsibleUnsafeText

    SCALARS = [AnsibleUnicode, AnsibleUnsafeText]
    MAPS, LISTS, TEXTS = {dict, AnsibleMapping}, {list, AnsibleSequence}, {str, AnsibleUnicode}
    NEVER_TEMPLATES = {AnsibleUnsafeText, bool, int, float, type(None)}

ATOMS = {str, bool, int, float, type(None), *SCALARS}


def install(_settings: Settings) -> Shortcut:
    if not TAGGED:
        replace(Templar, "template", template)
    # Neither these nor their tags can change, but deepcopy knows that only of the plain types.
    for kind in SCALARS:
        kind.__deepcopy__ = lambda value, _memo: value
    # Each template from a file starts with a deep copy of all variables.
    copiers = vars(copy)["_deepcopy_dispatch"]
    copiers.update(dict.fromkeys(MAPS, copy_map))
    copiers.update(dict.fromkeys(LISTS, copy_list))
    return Shortcut()


def empty_like(original: Any, memo: dict[int, Any]) -> Any:
    new = memo[id(original)] = type(original)()
    if type(new) in (dict, list):
        return new
    # What Ansible's containers have besides their items cannot change: tags, or their place in a file.
    if hasattr(original, "_ansible_tags_mapping"):
        new._ansible_tags_mapping = original._ansible_tags_mapping
    elif hasattr(original, "__dict__"):
        vars(new).update(vars(original))
    return new


def copy_map(original: Any, memo: dict[int, Any]) -> Any:
    new = empty_like(original, memo)
    for key, item in original.items():
        new[key if type(key) in ATOMS else copy.deepcopy(key, memo)] = item if type(item) in ATOMS else copy.deepcopy(item, memo)
    return new


def copy_list(original: Any, memo: dict[int, Any]) -> Any:
    new = empty_like(original, memo)
    new += [item if type(item) in ATOMS else copy.deepcopy(item, memo) for item in original]
    return new


def template(stock: Callable[..., Any], templar: Any, *args: Any, **kwargs: Any) -> Any:
    jinja = templar.environment
    if (
        kwargs
        or len(args) != 1
        or jinja.block_start_string[0] + jinja.variable_start_string[0] + jinja.comment_start_string[0] != "{{{"
    ):
        return stock(templar, *args, **kwargs)

    def visit(value: Any) -> Any:
        kind = type(value)
        if kind in NEVER_TEMPLATES or (kind in TEXTS and "{" not in value and "#jinja2:" not in value):
            return value
        if kind in MAPS:
            return {key: visit(item) for key, item in value.items()}
        return [visit(item) for item in value] if kind in LISTS else stock(templar, value)

    return visit(args[0])
