"""Makes and removes a local task's temporary folder without a shell."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Callable
from typing import Any

from ansible.plugins.action import ActionBase

from opwright_worker.core import replace
from opwright_worker.foreign_plugins import is_local
from opwright_worker.settings import Settings
from opwright_worker.shortcuts import Shortcut


def install(_settings: Settings) -> Shortcut:
    replace(ActionBase, "_make_tmp_path", make)
    replace(ActionBase, "_remove_tmp_path", remove)
    return Shortcut()


def make(stock: Callable[..., str], action: Any, remote_user: str | None = None) -> str:
    if not is_local(action):
        return stock(action, remote_user)
    parent = os.path.expanduser(action.get_shell_option("remote_tmp", default="~/.ansible/tmp"))
    try:
        os.makedirs(parent, mode=0o700, exist_ok=True)
        path = tempfile.mkdtemp(prefix="ansible-tmp-", dir=parent) + os.sep
    except OSError:
        # Stock Ansible words the error.
        return stock(action, remote_user)
    action._connection._shell.tmpdir, action._cleanup_remote_tmp = path, True
    return path


def remove(stock: Callable[..., None], action: Any, tmp_path: str | None, force: bool = False) -> None:
    path = tmp_path or action._connection._shell.tmpdir
    if not path or not is_local(action):
        stock(action, tmp_path, force)
    elif force or action._should_remove_tmp_path(path):
        shutil.rmtree(path, ignore_errors=True)
        action._connection._shell.tmpdir = None
