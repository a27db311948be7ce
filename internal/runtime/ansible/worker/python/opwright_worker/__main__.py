"""The parent process. It never runs a play and never sees a run's variables or credential."""

from __future__ import annotations

import contextlib
import gc
import json
import os
import shutil
import signal
import socket
import sys

from opwright_worker import components, keeper, play
from opwright_worker.settings import Settings

CONTROL_FD = 3


def reap(*_: object) -> None:
    """Waits for the keepers. Ignoring the signal would also leave the runs out of this process's CPU time."""
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def main() -> None:
    # Loading and playing make many objects and little garbage.
    gc.set_threshold(100_000)
    settings = Settings(**json.loads(sys.argv[1]))
    control = socket.socket(fileno=CONTROL_FD)
    report = components.prepare(settings)
    start: keeper.Start = play.start_stock(settings)
    warm = None
    if settings.warm and not report["problem"]:
        try:
            from opwright_worker.warm import Warm

            warm = Warm(settings)
            start = warm.start
        except Exception as problem:
            report["warnings"].append(f"every run starts stock Ansible, which is much slower: {problem}")
    control.sendall(json.dumps({**report, "warm": bool(warm)}).encode() + b"\n")

    signal.signal(signal.SIGCHLD, reap)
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
