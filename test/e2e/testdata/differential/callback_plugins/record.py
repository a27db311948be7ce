"""Writes each task's whole result as one line of the file that RECORD names."""

import json
import os

from ansible.plugins.callback import CallbackBase


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "record"

    def write(self, **entry):
        with open(os.environ["RECORD"], "a") as record:
            print(json.dumps(entry, default=str), file=record)

    def record(self, outcome, result):
        self.write(task=result._task.get_name(), host=result._host.name, outcome=outcome, result=dict(result._result))

    def v2_runner_on_ok(self, result):
        self.record("ok", result)

    def v2_runner_on_failed(self, result, ignore_errors=False):
        self.record("ignored" if ignore_errors else "failed", result)

    def v2_runner_on_skipped(self, result):
        self.record("skipped", result)

    def v2_runner_retry(self, result):
        self.record("retry", result)

    def v2_runner_item_on_ok(self, result):
        self.record("item", result)

    def v2_playbook_on_stats(self, stats):
        self.write(recap={host: stats.summarize(host) for host in stats.processed})
