"""Gives the run's credential to the real osdk_metric, which sends none by itself, and to no other task."""

from __future__ import annotations

import os
from typing import Any

from ansible.plugins.callback import CallbackBase

DOCUMENTATION = """
name: netrc
type: aggregate
short_description: Lets osdk_metric post to ansible-operator
description: [Lets osdk_metric post to ansible-operator, which enables it.]
"""

OPERATOR_ADDRESS = "http://localhost:5050/metrics"


class CallbackModule(CallbackBase):  # type: ignore[misc]
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "opwright.runtime.netrc"
    CALLBACK_NEEDS_ENABLED = True

    def __init__(self) -> None:
        super().__init__()
        self.ours, self.usual = os.environ.get("OPWRIGHT_NETRC", ""), os.environ.get("NETRC")
        self.disabled = not self.ours

    def v2_runner_on_start(self, host: Any, task: Any) -> None:
        """A netrc file knows no ports, so any other task would send the credential to every service on localhost."""
        is_metric = task.action.rpartition(".")[2] == "osdk_metric"
        if is_metric and task.args.get("address", OPERATOR_ADDRESS) == OPERATOR_ADDRESS:
            os.environ["NETRC"] = self.ours
        elif self.usual is None:
            os.environ.pop("NETRC", None)
        else:
            os.environ["NETRC"] = self.usual
