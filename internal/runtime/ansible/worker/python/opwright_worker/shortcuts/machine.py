"""Starts a run with the network and disk facts that another has just gathered. They take a dozen programs, and seldom change."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ansible.module_utils.facts.hardware.linux import LinuxHardware
from ansible.module_utils.facts.network.linux import LinuxNetwork

from opwright_worker.core import replace
from opwright_worker.lessons import Lessons
from opwright_worker.settings import Settings
from opwright_worker.shortcuts import Shortcut

MAX_AGE_SECONDS = 10
# What a play's own gathering calls the module. A task that names it wants the facts of this moment.
AT_PLAY_START = "ansible.legacy.setup"
STEPS = (
    (LinuxNetwork, "populate"),
    (LinuxHardware, "get_device_facts"),
    (LinuxHardware, "_run_lsblk"),
    (LinuxHardware, "_run_findmnt"),
)


def install(settings: Settings, _lessons: Lessons) -> Shortcut:
    return Machine(Path(settings.home))


class Machine(Shortcut):
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        # Of one run. A later play may come after a change.
        self.done: set[str] = set()
        for collector, step in STEPS:
            replace(collector, step, functools.partial(self.gather, step))

    def gather(self, step: str, stock: Callable[..., Any], collector: Any, *args: Any, **kwargs: Any) -> Any:
        if step in self.done or collector.module._name != AT_PLAY_START:
            return stock(collector, *args, **kwargs)
        self.done.add(step)
        shared = self.folder / f"facts-{step}"
        with contextlib.suppress(OSError):
            if 0 <= time.time() - shared.stat().st_mtime < MAX_AGE_SECONDS:
                return json.loads(shared.read_bytes())
        facts = stock(collector, *args, **kwargs)
        with contextlib.suppress(OSError):
            aside = shared.with_suffix(f".{os.getpid()}")
            aside.write_text(json.dumps(facts, default=list))
            aside.replace(shared)
        return facts
