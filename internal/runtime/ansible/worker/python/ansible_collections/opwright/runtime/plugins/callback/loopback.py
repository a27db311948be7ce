"""Keeps a run's requests to the operator, which carry its token, from going to an HTTP proxy.

NO_PROXY cannot simply be extended for the whole run: roles copy it into their workloads, which any change would restart.
"""

from __future__ import annotations

import os
from typing import Any

from ansible.plugins.callback import CallbackBase

DOCUMENTATION = """
name: loopback
type: aggregate
short_description: Lets tasks reach ansible-operator without an HTTP proxy
description: [Lets tasks reach ansible-operator without an HTTP proxy. ansible-operator enables it.]
"""

# These modules use a library that heeds only the standard variable. The first two do with the Python client 33.
NEED_NO_PROXY = ("k8s_exec", "k8s_cp", "osdk_metric")
# In the real operator_sdk.util these have no list of exceptions, and the Python client 35 takes a proxy from the environment.
NEED_EMPTY_PROXY = ("k8s_status", "k8s_event")


class CallbackModule(CallbackBase):  # type: ignore[misc]
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "opwright.runtime.loopback"
    CALLBACK_NEEDS_ENABLED = True

    def __init__(self) -> None:
        super().__init__()
        self.disabled = not first_variable("http_proxy", "HTTP_PROXY", "https_proxy", "HTTPS_PROXY")
        self.usual = {name: os.environ.get(name) for name in ("no_proxy", "K8S_AUTH_PROXY")}
        if not self.disabled:
            os.environ["K8S_AUTH_NO_PROXY"] = with_loopback("K8S_AUTH_NO_PROXY", "no_proxy", "NO_PROXY")

    def v2_runner_on_start(self, host: Any, task: Any) -> None:
        self.restore()
        action = task.action.rpartition(".")[2]
        if action in NEED_NO_PROXY:
            os.environ["no_proxy"] = with_loopback("no_proxy", "NO_PROXY")
        elif action in NEED_EMPTY_PROXY and not task.args.keys() & {"host", "kubeconfig"}:
            os.environ["K8S_AUTH_PROXY"] = ""

    def restore(self) -> None:
        for name, value in self.usual.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value

    def v2_runner_on_ok(self, result: Any) -> None:
        """What Ansible evaluates between tasks must see the usual values too."""
        self.restore()


def first_variable(*names: str) -> str:
    return next(filter(None, map(os.environ.get, names)), "")


def with_loopback(*names: str) -> str:
    return f"{first_variable(*names)},127.0.0.1,localhost".lstrip(",")
