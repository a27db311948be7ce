"""Calls a module's main() instead of packing it up and starting a Python for it."""

from __future__ import annotations

import atexit
import contextlib
import importlib
import inspect
import io
import json
import os
import pickle
import re
import signal
import sys
import traceback
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

from ansible import constants
from ansible.module_utils import basic
from ansible.module_utils.common import warnings
from ansible.plugins.action import ActionBase

from opwright_worker.core import ANSIBLE_FOLDER, TAGGED, forget_kubernetes_configuration, is_local, replace
from opwright_worker.lessons import Lessons
from opwright_worker.settings import Settings
from opwright_worker.shortcuts import Shortcut

if TAGGED:
    from ansible.executor.module_common import _BuiltModule
    from ansible.module_utils import _internal
    from ansible.module_utils._internal import _stack
    from ansible.module_utils._internal._ansiballz._loader import _handle_exception
    from ansible.module_utils.common.json import Direction, get_module_encoder
else:
    from ansible.module_utils.common.json import AnsibleJSONEncoder

PROFILE = "legacy"


def modules(package: str, names: str) -> set[str]:
    return {f"{package}.{name}" for name in names.split()}


KUBERNETES = "ansible_collections.kubernetes.core.plugins.modules"
UTIL = "ansible_collections.operator_sdk.util.plugins.modules"
# These leave nothing behind that isolated() does not undo.
IN_PROCESS = (
    modules(KUBERNETES, "k8s k8s_info k8s_cluster_info k8s_exec k8s_json_patch k8s_log k8s_scale")
    | modules(UTIL, "k8s_status k8s_event osdk_metric requeue_after")
    | modules("ansible.modules", "blockinfile command copy file find lineinfile ping replace setup slurp stat tempfile")
)
# These may change their process, so each call gets a fork.
FORKED = modules(KUBERNETES, "k8s_cp k8s_rollback k8s_service") | modules("ansible.modules", "uri wait_for")

KUBERNETES_VARIABLE = re.compile(r"KUBECONFIG$|K8S_AUTH_")
# An interpreter reads these as it starts, or its libraries as they are imported.
START_UP_VARIABLE = re.compile(r"PYTHON|LD_|ANSIBLE_|LANG|LC_|SSL_|(TZ|HOME|TMPDIR|TEMP|TMP)$")


def install(_settings: Settings, _lessons: Lessons) -> Shortcut:
    # Turbo mode moves kubernetes.core's modules into a daemon of its own.
    if "ENABLE_TURBO_MODE" not in os.environ:
        replace(ActionBase, "_execute_module", execute)
    if TAGGED:
        # Every warning walks the stack, and inspect.stack() reads the source of each frame.
        _stack._inspect = SimpleNamespace(stack=frames)
    return Shortcut()


def frames() -> Iterator[inspect.FrameInfo]:
    for frame, line in traceback.walk_stack(sys._getframe(1)):
        yield inspect.FrameInfo(frame, frame.f_code.co_filename, line, frame.f_code.co_name, None, None)


def execute(
    stock: Callable[..., Any],
    action: Any,
    module_name: str | None = None,
    module_args: Any = None,
    tmp: Any = None,
    task_vars: Any = None,
    *args: Any,
    **kwargs: Any,
) -> Any:
    call = Call.of(action, module_name or action._task.action, task_vars or {})
    if call:
        # With a folder of the task's, the module makes none that only its exit would remove.
        if action._connection._shell.tmpdir is None:
            action._make_tmp_path()
        # Argument handling and result parsing stay stock.
        action._configure_module, action._low_level_execute_command = call.configure, call.run
        action._is_pipelining_enabled = lambda *_: True
    try:
        return stock(action, module_name, module_args, tmp, task_vars, *args, **kwargs)
    finally:
        if call:
            del action._configure_module, action._low_level_execute_command, action._is_pipelining_enabled


def import_name(path: str) -> str:
    if path.startswith(ANSIBLE_FOLDER):
        relative = "ansible/" + path.removeprefix(ANSIBLE_FOLDER)
    else:
        relative = "ansible_collections/" + path.rpartition("/ansible_collections/")[2]
    return relative.removesuffix(".py").replace("/", ".")


def uses_this_python(action: Any, task_vars: dict[str, Any]) -> bool:
    if delegate := action._task.delegate_to:
        task_vars = task_vars.get("ansible_delegated_vars", {}).get(delegate, {})
    wanted: str = action._templar.template(constants.config.get_config_value("INTERPRETER_PYTHON", variables=task_vars))
    # Two virtual environments may link to one program, so the folder counts too.
    same_folder = os.path.dirname(wanted) == os.path.dirname(sys.executable)
    return same_folder and os.path.realpath(wanted) == os.path.realpath(sys.executable)


class Call:
    def __init__(self, name: str, path: str, folder: str, environment: dict[str, str]) -> None:
        self.name, self.path, self.folder, self.environment = name, path, folder, environment
        self.main = importlib.import_module(name).main
        self.arguments = b""

    @classmethod
    def of(cls, action: Any, module_name: str, task_vars: dict[str, Any]) -> Call | None:
        """The call, if it would do just what the module's own process does."""
        task = action._task
        if task.async_val or task.timeout or constants.DEFAULT_KEEP_REMOTE_FILES or not is_local(action):
            return None
        path = action._shared_loader_obj.module_loader.find_plugin(module_name, "", collection_list=task.collections)
        name = import_name(path or "")
        if (name not in IN_PROCESS and name not in FORKED) or not uses_this_python(action, task_vars):
            return None
        environment: dict[str, Any] = {}
        action._compute_environment_string(environment)
        for variable in map(str, environment):
            builtin = name.startswith("ansible.") and variable.isidentifier()
            if not KUBERNETES_VARIABLE.match(variable) and (not builtin or START_UP_VARIABLE.match(variable)):
                return None
        try:
            return cls(name, path, action._loader.get_basedir(), {key: str(value) for key, value in environment.items()})
        except ImportError:
            return None

    def configure(self, module_name: str, module_args: Any, task_vars: Any) -> tuple[Any, ...]:
        parameters, shebang = {"ANSIBLE_MODULE_ARGS": module_args}, "#!" + sys.executable
        if TAGGED:
            self.arguments = json.dumps(parameters, cls=get_module_encoder(PROFILE, Direction.CONTROLLER_TO_MODULE)).encode()
            built = _BuiltModule(b_module_data=b"", module_style="new", shebang=shebang, serialization_profile=PROFILE)
            return built, self.path
        self.arguments = json.dumps(parameters, cls=AnsibleJSONEncoder, vault_to_text=True).encode()
        return "new", shebang, b"", self.path

    def run(self, *_args: Any, **_kwargs: Any) -> dict[str, Any]:
        return self.call() if self.name in IN_PROCESS else self.call_in_fork()

    def call(self) -> dict[str, Any]:
        stdout, stderr, code = io.StringIO(), io.StringIO(), 1
        with self.isolated(), contextlib.redirect_stdout(stdout), contextlib.redirect_stderr(stderr):
            try:
                try:
                    self.main()
                except Exception as crash:
                    if TAGGED:
                        _handle_exception(crash, PROFILE)
                    # Before 2.19 the file module reports its failures through this hook.
                    sys.excepthook(type(crash), crash, crash.__traceback__)
            except SystemExit as stop:
                code = stop.code if isinstance(stop.code, int) else int(bool(stop.code))
        return {"rc": code, "stdout": stdout.getvalue(), "stderr": stderr.getvalue()}

    def call_in_fork(self) -> dict[str, Any]:
        reader, writer = os.pipe()
        if (child := os.fork()) == 0:
            try:
                atexit._clear()
                signal.signal(signal.SIGTERM, signal.SIG_DFL)
                result = self.call()
                atexit._run_exitfuncs()
                with open(writer, "wb") as pipe:
                    pickle.dump(result, pipe)
            finally:
                os._exit(0)
        os.close(writer)
        with open(reader, "rb") as pipe:
            reply = pipe.read()
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        return pickle.loads(reply) if reply else {"rc": code, "stdout": "", "stderr": "the module's process died"}

    @contextlib.contextmanager
    def isolated(self) -> Iterator[None]:
        folder, environment = os.getcwd(), {"PWD": self.folder, **self.environment}
        earlier = {key: os.environ.get(key) for key in environment}
        # Since 2.19 the play's programs would start with their input closed, and not empty.
        with contextlib.suppress(OSError):
            os.set_inheritable(0, True)
        excepthook = sys.excepthook
        os.umask(umask := os.umask(0o077))
        os.chdir(self.folder)
        os.environ.update(environment)
        forget_kubernetes_configuration()
        warnings._global_warnings.clear()
        warnings._global_deprecations.clear()
        basic._ANSIBLE_ARGS = self.arguments
        if TAGGED:
            basic._ANSIBLE_PROFILE, _internal.is_controller = PROFILE, False
        try:
            yield
        finally:
            if TAGGED:
                _internal.is_controller = True
            for key, value in earlier.items():
                if value is None:
                    del os.environ[key]
                else:
                    os.environ[key] = value
            sys.excepthook = excepthook
            os.umask(umask)
            os.chdir(folder)
            forget_kubernetes_configuration()
