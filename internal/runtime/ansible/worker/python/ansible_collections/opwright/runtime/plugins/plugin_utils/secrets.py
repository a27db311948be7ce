"""Finds the secrets that only Ansible sees, and keeps the copies of Secrets out of the results that it prints.

The operator decides what is secret, and masks it. This only picks the candidates, so that not all variables must be sent.
"""

from __future__ import annotations

import functools
import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from ansible.plugins.callback import CallbackBase
from jinja2.runtime import Context

MASKED = "****"
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
DATA_FIELDS = ("data", "stringData")
# Every key that the operator takes for a credential's has one of these.
HINT = re.compile("pass|pw|pin|token|key|secret|cred", re.IGNORECASE)
# The operator drops a very long line, and JSON can make a text several times as long.
MAX_MESSAGE = 100_000

# The type of an event, and its content.
Finding = tuple[str, dict[str, Any]]


class Secrets:
    """Tells of each candidate once, and before anything that has it is printed."""

    def __init__(self, tell: Callable[[str, str], None]) -> None:
        self.tell = tell
        self.told: set[str] = set()

    def find_in(self, value: Any, is_source: bool = False) -> None:
        for event, content in findings(value, is_source):
            message = json.dumps(content, default=str)
            if message not in self.told and len(message) <= MAX_MESSAGE:
                self.told.add(message)
                self.tell(event, message)

    def find_in_source(self, value: Any) -> None:
        """Passes over templates: evaluating one could have effects, and its value is seen when a task uses it."""
        self.find_in(value, is_source=True)

    def hook_ansible(self) -> None:
        """The callback that prints is called before any other, so no callback's method comes in time."""
        dump_results, get_item_label = CallbackBase._dump_results, CallbackBase._get_item_label
        resolve = Context.resolve_or_missing

        def printable(value: Any) -> Any:
            self.find_in(value)
            return without_copies(value)

        def resolve_and_tell(context: Any, key: str) -> Any:
            # Each variable passes here when it is used, wherever it was defined, and under no_log too.
            value = resolve(context, key)
            if is_hint(key) and is_scalar(value):
                self.find_in({key: value})
            elif getattr(type(value), "__ENCRYPTED__", False):
                self.find_in({"password": str(value)})
            return value

        CallbackBase._dump_results = lambda plugin, result, *args, **kwargs: dump_results(
            plugin, printable(result), *args, **kwargs
        )
        CallbackBase._get_item_label = lambda plugin, result: printable(get_item_label(plugin, result))
        Context.resolve_or_missing = resolve_and_tell


@functools.lru_cache(maxsize=4096)
def is_hint(key: Any) -> bool:
    return isinstance(key, str) and bool(HINT.search(key))


def is_scalar(value: Any) -> bool:
    return isinstance(value, (str, int)) and not isinstance(value, bool)


def secret_in(fields: dict[Any, Any], outer: dict[str, Any] | None) -> dict[str, Any] | None:
    """Returns the Secret whose data is at or below a map. A module's diff and its arguments have data with no kind beside it."""
    for candidate in (fields, fields.get("result")):
        if isinstance(candidate, dict) and isinstance(kind := candidate.get("kind"), str):
            if kind not in ("Secret", "SecretList"):
                return None
            metadata = candidate.get("metadata")
            name = metadata.get("name") if isinstance(metadata, dict) else candidate.get("name")
            return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}}
    return outer


def findings(value: Any, is_source: bool, key: str = "", secret: dict[str, Any] | None = None) -> Iterator[Finding]:
    def is_known(item: Any) -> bool:
        return is_scalar(item) and not (is_source and ("{{" in str(item) or "{%" in str(item)))

    if isinstance(value, list):
        for item in value:
            yield from findings(item, is_source, key, secret)
    elif isinstance(value, dict):
        secret = secret_in(value, secret)
        name = value.get("name")
        if is_hint(key) or ("value" in value and isinstance(name, str) and is_hint(name)):
            yield "values", {key: {str(field): item for field, item in value.items() if is_known(item)}}
        elif fields := {field: item for field, item in value.items() if is_hint(field) and is_known(item)}:
            yield "values", fields
        for field, item in value.items():
            if secret and field in DATA_FIELDS and isinstance(item, dict):
                yield from (("secret", {**secret, field: {str(k): v}}) for k, v in item.items() if is_known(v))
            elif isinstance(item, (dict, list)):
                yield from findings(item, is_source, str(field), secret)
    elif is_hint(key) and is_known(value):
        yield "values", {key: value}


def without_copies(value: Any, secret: dict[str, Any] | None = None) -> Any:
    """Returns a copy that has the keys of a Secret's data but not the values, and no last applied configuration."""
    if isinstance(value, list):
        return [without_copies(item, secret) for item in value]
    if not isinstance(value, dict):
        return value
    secret = secret_in(value, secret)
    kept: dict[Any, Any] = {}
    for field, item in value.items():
        if field == LAST_APPLIED:
            kept[field] = MASKED
        elif secret and field in DATA_FIELDS and item:
            kept[field] = dict.fromkeys(item, MASKED) if isinstance(item, dict) else MASKED
        else:
            kept[field] = without_copies(item, secret)
    return kept
