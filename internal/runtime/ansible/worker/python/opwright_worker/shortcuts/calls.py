"""Calls a module's main() in the task's own process, where the shortcut `modules` would fork for it."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from typing import Any

from opwright_worker import foreign_plugins
from opwright_worker.core import TAGGED, replace
from opwright_worker.module_call import ModuleCall, current_umask, set_environment
from opwright_worker.settings import Settings
from opwright_worker.shortcuts import Shortcut, modules

if TAGGED:
    from ansible.module_utils import _internal

MODULE_UTILS = "ansible_collections.kubernetes.core.plugins.module_utils"


def install(_settings: Settings) -> Shortcut:
    replace(modules, "perform", perform)
    return Shortcut()


def perform(in_fork: Callable[[ModuleCall], dict[str, Any]], call: ModuleCall) -> dict[str, Any]:
    # A foreign plugin may have patched a library, and a module in its own process would not see that.
    if foreign_plugins.are_loaded or call.name not in modules.TIDY:
        return in_fork(call)
    folder, environment, umask, excepthook = os.getcwd(), dict(os.environ), current_umask(), sys.excepthook
    try:
        return call()
    finally:
        if TAGGED:
            _internal.is_controller = True
        sys.excepthook = excepthook
        os.umask(umask)
        os.chdir(folder)
        set_environment(environment)
        forget_kubernetes_clients()


def forget_kubernetes_clients() -> None:
    """A client that outlived its task would keep its view of the APIs, and share its socket with every later fork."""
    if kubernetes := sys.modules.get("kubernetes"):
        kubernetes.client.Configuration._default = None
    # Before version 4 the collection has a second pool.
    former_client = getattr(sys.modules.get(f"{MODULE_UTILS}.common"), "get_api_client", None)
    for holder in (sys.modules.get(f"{MODULE_UTILS}.k8s.client"), former_client):
        pool = getattr(holder, "_pool", {})
        while pool:
            pool.popitem()[1].client.rest_client.pool_manager.clear()
