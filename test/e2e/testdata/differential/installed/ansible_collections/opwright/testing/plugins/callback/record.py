"""Writes each task's whole result as one line of the file that RECORD names.

It is in opwright's namespace because any other callback is foreign, and would make every task fork.
"""

import json
import os
from typing import Any

from ansible.plugins.callback import CallbackBase


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "opwright.testing.record"
    CALLBACK_NEEDS_ENABLED = True

    def write(self, **entry: Any) -> None:
        with open(os.environ["RECORD"], "a") as record:
            record.write(json.dumps(entry, default=str) + "\n")

    def record(self, outcome: str, result: Any) -> None:
        self.write(task=result._task.get_name(), host=result._host.name, outcome=outcome, result=dict(result._result))

    def v2_runner_on_ok(self, result: Any) -> None:
        self.record("ok", result)

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        self.record("ignored" if ignore_errors else "failed", result)

    def v2_runner_on_skipped(self, result: Any) -> None:
        self.record("skipped", result)

    def v2_runner_on_unreachable(self, result: Any) -> None:
        self.record("unreachable", result)

    def v2_runner_retry(self, result: Any) -> None:
        self.record("retry", result)

    def v2_runner_item_on_ok(self, result: Any) -> None:
        self.record("item", result)

    def v2_playbook_on_stats(self, stats: Any) -> None:
        self.write(recap={host: stats.summarize(host) for host in stats.processed})
