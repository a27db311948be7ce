"""Takes needless cost out of what modules do: copying a large process to start a program, long naps, asking twice."""

from __future__ import annotations

import contextlib
import functools
import io
import platform
import re
import subprocess
import time
from collections.abc import Callable
from typing import Any

import yaml  # type: ignore[import-untyped]
from ansible.module_utils import basic, distro
from ansible.module_utils.facts.hardware import linux

from opwright_worker.core import replace, with_function
from opwright_worker.lessons import Lessons
from opwright_worker.settings import Settings
from opwright_worker.shortcuts import Shortcut

# Tabs, unusual line breaks, byte order marks and bare tags.
DISPUTED_YAML = re.compile(r"[\t\x85\u2028\u2029\ufeff]|!(\s|$)")


def install(_settings: Settings, _lessons: Lessons) -> Shortcut:
    basic.subprocess = with_function(subprocess, "Popen", popen)
    # Fact gathering polls its threads ten times a second, and they are done in a millisecond.
    linux.time = with_function(time, "sleep", lambda seconds: time.sleep(min(seconds, 0.002)))
    # Which interpreter and system these are cannot change, and finding out starts three programs.
    platform.architecture = functools.cache(platform.architecture)
    platform.architecture()
    distro.version(best=True)
    # kubernetes.core parses each definition, and its client each kubeconfig, without libyaml.
    if yaml.__with_libyaml__:
        replace(yaml, "safe_load", functools.partial(with_libyaml, lambda text: yaml.load(text, yaml.CSafeLoader)))
        replace(
            yaml, "safe_load_all", functools.partial(with_libyaml, lambda text: iter([*yaml.load_all(text, yaml.CSafeLoader)]))
        )
    return Shortcut()


def with_libyaml(parse: Callable[[str], Any], stock: Callable[[Any], Any], stream: Any) -> Any:
    """Leaves to Python's parser what the two read differently, and the wording of errors."""
    is_file = isinstance(stream, io.TextIOWrapper) and stream.seekable() and stream.tell() == 0
    with contextlib.suppress(Exception):
        text = stream.read() if is_file else stream
        if isinstance(text, str) and not DISPUTED_YAML.search(text):
            return parse(str.__str__(text))
    if is_file:
        stream.seek(0)
    return stock(stream)


def popen(args: Any, preexec_fn: Any = None, **kwargs: Any) -> subprocess.Popen[bytes]:
    """A preexec_fn rules out vfork. run_command's only sets the umask and resets SIGPIPE, which Popen can do itself."""
    captured = dict(zip(preexec_fn.__code__.co_freevars, preexec_fn.__closure__ or ())) if preexec_fn else {}
    if "umask" not in captured:
        return subprocess.Popen(args, preexec_fn=preexec_fn, **kwargs)
    return subprocess.Popen(args, umask=captured["umask"].cell_contents or -1, **kwargs)
