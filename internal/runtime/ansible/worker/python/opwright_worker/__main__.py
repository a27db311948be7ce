"""The parent process. It never runs a play and never sees a run's variables or credential."""

from __future__ import annotations

import gc
import json
import os
import shutil
import signal
import socket
import sys
from typing import TYPE_CHECKING

from opwright_worker import components, keeper, play
from opwright_worker.settings import Report, Settings

if TYPE_CHECKING:
    from opwright_worker.warm import Warm

CONTROL_FD = 3


def load(settings: Settings, report: Report) -> Warm | None:
    from opwright_worker.choice import choose_shortcuts

    shortcuts = choose_shortcuts(settings, report)
    if not settings.warm or report.problem:
        return None
    try:
        from opwright_worker.warm import Warm

        warm = Warm(settings, shortcuts)
    except Exception as problem:
        report.warnings.append(f"every run starts stock Ansible, which is much slower: {problem}")
        return None
    report.warm = True
    return warm


def main() -> None:
    # Loading and playing make many objects and little garbage.
    gc.set_threshold(100_000)
    settings = Settings(**json.loads(sys.argv[1]))
    control = socket.socket(fileno=CONTROL_FD)
    report = components.prepare(settings)
    warm = None if report.problem else load(settings, report)
    start = warm.start if warm else play.start_stock(settings)
    control.sendall(json.dumps(vars(report)).encode() + b"\n")

    signal.signal(signal.SIGCHLD, keeper.reap)
    while connections := socket.recv_fds(control, 1, 1)[1]:
        if warm:
            warm.learn()
        # The collector writes to each object that it visits, which would unshare the parent's pages.
        gc.freeze()
        sys.stdout.flush()
        if os.fork() == 0:
            control.close()
            keeper.keep(socket.socket(fileno=connections[0]), start)
        os.close(connections[0])
    # The operator is gone, and if it was killed nobody else will do this.
    shutil.rmtree(settings.home, ignore_errors=True)


main()
