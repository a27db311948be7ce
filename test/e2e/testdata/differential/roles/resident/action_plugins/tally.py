import random
from typing import Any

from ansible.plugins.action import ActionBase

calls = []
# Ansible imports an action in the play's own process.
random.seed(1)
random.random()


class ActionModule(ActionBase):
    def run(self, tmp: Any = None, task_vars: Any = None) -> dict[str, Any]:
        calls.append(1)
        return {"calls": len(calls), **self._execute_module("ping", {}, task_vars=task_vars)}
