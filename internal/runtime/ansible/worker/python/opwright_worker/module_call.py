"""One call of a module's main(), in whichever process."""

from __future__ import annotations

import contextlib
import importlib
import io
import os
import sys
from dataclasses import dataclass
from typing import Any

from ansible.module_utils import basic
from ansible.module_utils.common import warnings

from opwright_worker.core import TAGGED, find_kubeconfig

if TAGGED:
    from ansible.module_utils import _internal
    from ansible.module_utils._internal._ansiballz._loader import _handle_exception

PROFILE = "legacy"


@dataclass
class ModuleCall:
    """Has all that the module's own process would be given or inherit."""

    name: str
    arguments: bytes
    folder: str
    environment: dict[str, str]
    umask: int

    def __call__(self) -> dict[str, Any]:
        """Changes the process, and undoes nothing."""
        self.enter()
        stdout, stderr, code = io.StringIO(), io.StringIO(), 1
        with contextlib.redirect_stdout(stdout), contextlib.redirect_stderr(stderr):
            try:
                self.main()
            except SystemExit as stop:
                code = stop.code if isinstance(stop.code, int) else int(bool(stop.code))
        return {"rc": code, "stdout": stdout.getvalue(), "stderr": stderr.getvalue()}

    def enter(self) -> None:
        # Since 2.19 the play's programs would start with their input closed, and not empty.
        with contextlib.suppress(OSError):
            os.set_inheritable(0, True)
        os.chdir(self.folder)
        os.umask(self.umask)
        set_environment(self.environment)
        warnings._global_warnings.clear()
        warnings._global_deprecations.clear()
        basic._ANSIBLE_ARGS = self.arguments
        if TAGGED:
            basic._ANSIBLE_PROFILE, _internal.is_controller = PROFILE, False

    def main(self) -> None:
        try:
            importlib.import_module(self.name).main()
        except Exception as crash:
            if TAGGED:
                _handle_exception(crash, PROFILE)
            # Before 2.19 the file module reports its failures through this hook.
            sys.excepthook(type(crash), crash, crash.__traceback__)


def set_environment(environment: dict[str, str]) -> None:
    present = dict(os.environ)
    for name in present.keys() - environment.keys():
        del os.environ[name]
    os.environ.update({name: value for name, value in environment.items() if present.get(name) != value})
    find_kubeconfig()


def current_umask() -> int:
    umask = os.umask(0o077)
    os.umask(umask)
    return umask
