"""Takes needless cost out of what modules do: copying a large process to start a program, long naps, asking twice."""

from __future__ import annotations

import functools
import platform
import subprocess
import sys
import time
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from ansible.module_utils import basic, distro
from ansible.module_utils.common.yaml import yaml_load
from ansible.module_utils.facts.hardware import linux

from opwright_worker.lessons import Lessons
from opwright_worker.settings import Settings
from opwright_worker.shortcuts import Shortcut


def install(_settings: Settings, _lessons: Lessons) -> Shortcut:
    basic.subprocess = with_function(subprocess, "Popen", popen)
    # Fact gathering polls its threads ten times a second, and they are done in a millisecond.
    linux.time = with_function(time, "sleep", lambda seconds: time.sleep(min(seconds, 0.002)))
    # Which interpreter and system these are cannot change, and finding out starts three programs.
    platform.architecture = functools.cache(platform.architecture)
    platform.architecture()
    distro.version(best=True)
    # Each module call reads the kubeconfig, and the client would parse it without libyaml.
    if kube_config := sys.modules.get("kubernetes.config.kube_config"):
        kube_config.yaml = with_function(kube_config.yaml, "safe_load", yaml_load)  # type: ignore[attr-defined]
    return Shortcut()


def with_function(module: Any, name: str, function: Callable[..., Any]) -> SimpleNamespace:
    return SimpleNamespace(**{**vars(module), name: function})


def popen(args: Any, preexec_fn: Any = None, **kwargs: Any) -> subprocess.Popen[bytes]:
    """A preexec_fn rules out vfork. run_command's only sets the umask and resets SIGPIPE, which Popen can do itself."""
    captured = dict(zip(preexec_fn.__code__.co_freevars, preexec_fn.__closure__ or ())) if preexec_fn else {}
    if "umask" not in captured:
        return subprocess.Popen(args, preexec_fn=preexec_fn, **kwargs)
    return subprocess.Popen(args, umask=captured["umask"].cell_contents or -1, **kwargs)
