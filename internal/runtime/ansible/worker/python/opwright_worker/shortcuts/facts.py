"""Each run gathers its own facts, but prepares them as variables once and not for every task."""

from __future__ import annotations

import contextlib
import operator
import shutil
import subprocess
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from ansible.module_utils.basic import AnsibleModule
from ansible.vars import manager

from opwright_worker.core import replace
from opwright_worker.lessons import Lessons
from opwright_worker.settings import Settings
from opwright_worker.shortcuts import Shortcut

# What these say of the image and the container cannot change, so the parent asks them.
FIXED_QUESTIONS = (("lsb_release", "-a"), ("locale", "-a"), ("capsh", "--print"), ("stat", "-f", "--format=%T", "/"))
MAX_TAGGED = 2000

Facts = dict[str, Any]


def install(_settings: Settings, _lessons: Lessons) -> Shortcut:
    namespaced, cleaned = while_unchanged(manager.namespace_facts), while_unchanged(manager.clean_facts)
    manager.namespace_facts = lambda facts: {name: value.copy() for name, value in namespaced(facts).items()}
    manager.clean_facts = lambda facts: cleaned(facts).copy()
    # Since 2.20 each fact and each variable is copied for every task, to be marked as deprecated.
    if hasattr(manager, "_DEPRECATE_VARS"):
        manager._deprecate_top_level_fact = tag_once(manager._deprecate_top_level_fact, object)
        manager._DEPRECATE_VARS = SimpleNamespace(tag=tag_once(manager._DEPRECATE_VARS.tag, str))
    answers = ask()

    def run_command(stock: Callable[..., Any], module: Any, args: Any, *more: Any, **kwargs: Any) -> Any:
        gathering = str(getattr(module, "_name", "")).rpartition(".")[2] == "setup"
        return (gathering and answers.get(repr(args))) or stock(module, args, *more, **kwargs)

    replace(AnsibleModule, "run_command", run_command)
    return Shortcut()


def while_unchanged(prepare: Callable[[Facts], Facts]) -> Callable[[Facts], Facts]:
    """Ansible replaces facts, and never edits within one."""
    given: Facts = {}
    prepared: Facts | None = None

    def remembering(facts: Facts) -> Facts:
        nonlocal given, prepared
        if prepared is None or list(facts) != list(given) or not all(map(operator.is_, facts.values(), given.values())):
            given, prepared = dict(facts), prepare(facts)
        return prepared

    return remembering


def tag_once(tag: Callable[[Any], Any], unchanging: type) -> Callable[[Any], Any]:
    # Each value is held, so that its id stays its own.
    tagged: dict[int, tuple[Any, Any]] = {}

    def remembering(value: Any) -> Any:
        if not isinstance(value, unchanging):
            return tag(value)
        if id(value) not in tagged:
            if len(tagged) >= MAX_TAGGED:
                tagged.clear()
            tagged[id(value)] = value, tag(value)
        return tagged[id(value)][1]

    return remembering


def ask() -> dict[str, tuple[int, str, str]]:
    answers = {}
    for program, *options in FIXED_QUESTIONS:
        if path := shutil.which(program):
            with contextlib.suppress(OSError, ValueError, subprocess.SubprocessError):
                done = subprocess.run([path, *options], capture_output=True, text=True, timeout=10, check=True)
                answers[repr(done.args)] = 0, done.stdout, done.stderr
    return answers
