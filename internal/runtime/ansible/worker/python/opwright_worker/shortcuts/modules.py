"""Calls a module's main() in a fork, instead of packing it up and starting a Python for it."""

from __future__ import annotations

import importlib
import json
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.plugins.action import ActionBase
from ansible.plugins.loader import module_utils_loader

from opwright_worker import foreign_plugins
from opwright_worker.core import ANSIBLE_FOLDER, TAGGED, replace
from opwright_worker.module_call import PROFILE, ModuleCall, current_umask
from opwright_worker.settings import Request, Settings
from opwright_worker.shortcuts import Shortcut
from opwright_worker.zygote import Zygote

if TAGGED:
    from ansible.executor.module_common import _BuiltModule
    from ansible.module_utils.common.json import Direction, get_module_encoder
else:
    from ansible.module_utils.common.json import AnsibleJSONEncoder


def modules(package: str, names: str) -> set[str]:
    return {f"{package}.{name}" for name in names.split()}


KUBERNETES = "ansible_collections.kubernetes.core.plugins.modules"
UTIL = "ansible_collections.operator_sdk.util.plugins.modules"
# These leave nothing in their process that the shortcut `calls` does not undo.
TIDY = (
    modules(KUBERNETES, "k8s k8s_info k8s_cluster_info k8s_exec k8s_json_patch k8s_log k8s_scale")
    | modules(UTIL, "k8s_status k8s_event osdk_metric requeue_after")
    | modules("ansible.modules", "blockinfile command copy file find lineinfile ping replace setup slurp stat tempfile")
)
LISTED = TIDY | modules(KUBERNETES, "k8s_cp k8s_rollback k8s_service") | modules("ansible.modules", "uri wait_for")

# The Kubernetes modules read these at each call. Of any other variable, that is not known.
CALL_VARIABLE = re.compile(r"(KUBECONFIG|NETRC)$|K8S_AUTH_")
# An interpreter reads these as it starts, or its libraries as they are imported.
START_UP_VARIABLE = re.compile(r"PYTHON|LD_|ANSIBLE_|LANG|LC_|SSL_|(TZ|HOME|TMPDIR|TEMP|TMP)$")
BUILTIN_UTILS = {path.stem for path in Path(ANSIBLE_FOLDER, "module_utils").glob("[!_]*")} | {"_internal", "_text"}

zygote = Zygote()


def install(_settings: Settings) -> Shortcut:
    return Modules()


def perform(call: ModuleCall) -> dict[str, Any]:
    return zygote.call(call.name, call) or {"rc": 1, "stdout": "", "stderr": "the module's process died"}


class Modules(Shortcut):
    def __init__(self) -> None:
        self.first_environment: dict[str, str] = {}
        # Turbo mode moves kubernetes.core's modules into a daemon of its own.
        if "ENABLE_TURBO_MODE" not in os.environ:
            replace(ActionBase, "_execute_module", self.execute)
            foreign_plugins.before_first(zygote.start)

    def begin(self, request: Request) -> None:
        self.first_environment = dict(os.environ)

    def execute(
        self,
        stock: Callable[..., Any],
        action: Any,
        module_name: str | None = None,
        module_args: Any = None,
        tmp: Any = None,
        task_vars: Any = None,
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        launcher = self.launcher(action, module_name or action._task.action, task_vars or {})
        if launcher:
            # With a folder of the task's, the module makes none that only its exit would remove.
            if action._connection._shell.tmpdir is None:
                action._make_tmp_path()
            # Argument handling and result parsing stay stock.
            action._configure_module, action._low_level_execute_command = launcher.configure, launcher.run
            action._is_pipelining_enabled = lambda *_: True
        try:
            return stock(action, module_name, module_args, tmp, task_vars, *args, **kwargs)
        finally:
            if launcher:
                del action._configure_module, action._low_level_execute_command, action._is_pipelining_enabled

    def launcher(self, action: Any, module_name: str, task_vars: dict[str, Any]) -> Launcher | None:
        """Returns one only if the call would do just what the module's own process does."""
        task = action._task
        if task.async_val or task.timeout or constants.DEFAULT_KEEP_REMOTE_FILES or not foreign_plugins.is_local(action):
            return None
        path = action._shared_loader_obj.module_loader.find_plugin(module_name, "", collection_list=task.collections)
        name = import_name(path or "")
        if name not in LISTED or not uses_this_python(action, task_vars) or project_replaces_module_utils():
            return None
        given: dict[str, Any] = {}
        action._compute_environment_string(given)
        if not all(is_read_at_call(str(variable), name) for variable in (*given, *self.variables_of_plugins())):
            return None
        try:
            importlib.import_module(name)
        except ImportError:
            return None
        return Launcher(name, path, action._loader.get_basedir(), {key: str(value) for key, value in given.items()})

    def variables_of_plugins(self) -> list[str]:
        if not foreign_plugins.are_loaded:
            return []
        changed = os.environ.items() ^ self.first_environment.items()
        return [name for name, _ in changed if not name.startswith("OPWRIGHT_")]


def is_read_at_call(variable: str, module: str) -> bool:
    if module.startswith("ansible.") and variable.isidentifier():
        return not START_UP_VARIABLE.match(variable)
    return bool(CALL_VARIABLE.match(variable))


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


def project_replaces_module_utils() -> bool:
    """Ansible packs a file from a module_utils folder in place of its own of that name, also for its own modules."""
    folders = [each for each in module_utils_loader._get_paths(subdirs=False) if not each.startswith(ANSIBLE_FOLDER)]
    return any(name.removesuffix(".py") in BUILTIN_UTILS for each in filter(os.path.isdir, folders) for name in os.listdir(each))


class Launcher:
    """Stands in for the methods with which an action packs up a module and starts it."""

    def __init__(self, name: str, path: str, folder: str, environment: dict[str, str]) -> None:
        self.name, self.path, self.folder, self.environment = name, path, folder, environment
        self.arguments = b""

    def configure(self, module_name: str, module_args: Any, task_vars: Any) -> tuple[Any, ...]:
        parameters, shebang = {"ANSIBLE_MODULE_ARGS": module_args}, "#!" + sys.executable
        if TAGGED:
            self.arguments = json.dumps(parameters, cls=get_module_encoder(PROFILE, Direction.CONTROLLER_TO_MODULE)).encode()
            built = _BuiltModule(b_module_data=b"", module_style="new", shebang=shebang, serialization_profile=PROFILE)
            return built, self.path
        self.arguments = json.dumps(parameters, cls=AnsibleJSONEncoder, vault_to_text=True).encode()
        return "new", shebang, b"", self.path

    def run(self, *_args: Any, **_kwargs: Any) -> dict[str, Any]:
        environment = {**os.environ, "PWD": self.folder, **self.environment}
        return perform(ModuleCall(self.name, self.arguments, self.folder, environment, current_umask()))
