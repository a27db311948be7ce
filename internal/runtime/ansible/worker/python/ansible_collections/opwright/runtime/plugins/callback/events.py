"""Tells the operator what the play does, as marked lines of the play's own output, so that both stay in order."""

from __future__ import annotations

import json
import os
import sys
from typing import Any

from ansible.plugins.callback import CallbackBase
from ansible.utils.display import Display
from ansible_collections.opwright.runtime.plugins.plugin_utils.secrets import Secrets, without_copies

DOCUMENTATION = """
name: events
type: aggregate
short_description: Reports tasks to ansible-operator
description: [Reports tasks to ansible-operator, which enables it.]
"""

MAX_MESSAGE = 16_000
HIDDEN = "the output is hidden by no_log"
# Whoever may read the resource sees these fields of a failed result. A task's arguments, such as cmd and url, are not among them.
RESULT_FIELDS = ("rc", "status", "reason", "error", "attempts", "assertion", "stdout", "stderr")


class CallbackModule(CallbackBase):  # type: ignore[misc]
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "opwright.runtime.events"
    CALLBACK_NEEDS_ENABLED = True

    def __init__(self) -> None:
        super().__init__()
        # Taken out, so that a playbook which a task starts does not speak for this one.
        self.mark = os.environ.pop("OPWRIGHT_EVENT_MARK", "")
        self.disabled = not self.mark
        self.running: set[str] = set()
        self.roles: set[str] = set()
        self.secrets = Secrets(self.tell_secret)
        if self.mark:
            self.secrets.hook_ansible()

    def tell_secret(self, event: str, message: str) -> None:
        """A task's process has no output of its own. Display hands the line to the play's, ahead of the task's result."""
        Display().display(f"{self.mark}{json.dumps({'event': event, 'message': message})}", screen_only=True)

    def tell(self, event: str, **fields: Any) -> None:
        sys.stdout.write(f"{self.mark}{json.dumps({'event': event, **fields})}\n")
        sys.stdout.flush()

    def tell_result(self, event: str, result: Any, message: str = "") -> None:
        task, data = result._task, unconverted(result)
        hidden = any("censored" in each for each in (data, *items(data)))
        if not self._display.verbosity and not hidden:
            # At any other verbosity, the result has been searched when it was printed.
            self.secrets.find_in(data)
        if event != "debug":
            self.running.discard(result._host.name)
        self.tell(
            event,
            host=result._host.name,
            task=task.get_name(),
            path=task.get_path(),
            message=shorten(message),
            result=shorten(summary(result._result)) if event == "failed" and not hidden else "",
            hidden=hidden,
            othersFollow=bool(self.running),
        )

    def v2_playbook_on_play_start(self, play: Any) -> None:
        self.secrets.find_in_source(play.vars)
        for role in play.get_roles():
            self.enter_role(role)

    def enter_role(self, role: Any) -> None:
        if role and role._role_path not in self.roles:
            self.roles.add(role._role_path)
            self.secrets.find_in_source([role.get_default_vars(), role.get_vars()])

    def v2_playbook_on_task_start(self, task: Any, is_conditional: bool = False) -> None:
        self.enter_role(task._role)
        self.secrets.find_in_source([task.get_vars(), task.args, task.environment])
        self.tell("task", task=task.get_name(), path=task.get_path(), action=short_action(task), hidden=bool(task.no_log))

    v2_playbook_on_handler_task_start = v2_playbook_on_task_start

    def v2_runner_on_start(self, host: Any, task: Any) -> None:
        self.running.add(host.name)

    def v2_runner_on_ok(self, result: Any) -> None:
        if "results" not in unconverted(result) and not (result._task.loop or result._task.loop_with):
            self.v2_runner_item_on_ok(result)
        self.tell_result("changed" if result.is_changed() else "ok", result)

    def v2_runner_item_on_ok(self, result: Any) -> None:
        action = short_action(result._task)
        if action == "requeue_after":
            # The arguments, since no_log empties the result.
            self.tell("requeue", message=str(result._task.args.get("time", "")))
        elif action == "debug":
            self.tell_result("debug", result, describe(result._result, result._task.args.get("var") or "msg"))

    def v2_runner_on_skipped(self, result: Any) -> None:
        self.tell_result("skipped", result)

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        self.tell_result("ignored" if ignore_errors else "failed", result, failure(result._result))

    def v2_runner_on_unreachable(self, result: Any) -> None:
        self.tell_result("ignored" if result._task.ignore_unreachable else "failed", result, failure(result._result))

    def v2_playbook_on_stats(self, stats: Any) -> None:
        self.tell("recap", hosts={host: stats.summarize(host) for host in stats.processed})


def shorten(message: str) -> str:
    """The operator drops a very long line. Cutting at a space leaves no half of a secret, which it could not mask."""
    return message if len(message) <= MAX_MESSAGE else message[:MAX_MESSAGE].rpartition(" ")[0] + " [...]"


def unconverted(result: Any) -> dict[str, Any]:
    """Since 2.19, reading _result makes an untagged copy of it all."""
    data: dict[str, Any] = result._return_data if hasattr(result, "_return_data") else result._result
    return data


def short_action(task: Any) -> str:
    return str(task.action).rpartition(".")[2]


def describe(result: dict[str, Any], key: str) -> str:
    value = HIDDEN if "censored" in result else result.get(key, "")
    return value if isinstance(value, str) else json.dumps(without_copies(value), default=str)


def items(result: dict[str, Any]) -> list[dict[str, Any]]:
    results = result.get("results")
    return [item for item in results if isinstance(item, dict)] if isinstance(results, list) else []


def summary(result: dict[str, Any]) -> str:
    """Of a loop, this tells of the first item that failed."""
    result = next((item for item in items(result) if item.get("failed")), result)
    return "\n".join(f"{field}: {describe(result, field)}" for field in RESULT_FIELDS if result.get(field) not in (None, ""))


def failure(result: dict[str, Any]) -> str:
    if failed := [item for item in items(result) if item.get("failed")]:
        return "; ".join(dict.fromkeys(map(failure, failed)))
    # A command says only that it failed, and a crashed module only where to look.
    last_words = str(result.get("stderr") or result.get("module_stderr") or "").strip().rpartition("\n")[2]
    return (
        ": ".join(filter(None, (describe(result, "msg") or describe(result, "reason"), last_words))) or "unknown playbook failure"
    )
