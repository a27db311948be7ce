"""A copy of the run's process from before any foreign plugin was loaded. Each job gets a fork of it."""

from __future__ import annotations

import atexit
import contextlib
import importlib
import os
import pickle
import signal
import socket
from collections.abc import Callable
from typing import Any, NoReturn

from opwright_worker import foreign_plugins
from opwright_worker.keeper import reap

# Forks share the socket for jobs, so each message is one small write of this size.
NAME_BYTES = 256


class Zygote:
    def __init__(self) -> None:
        self.jobs: socket.socket | None = None

    def start(self) -> socket.socket:
        if not self.jobs:
            self.jobs, theirs = socket.socketpair()
            if os.fork() == 0:
                self.jobs.close()
                serve(theirs)
            theirs.close()
        return self.jobs

    def call(self, needed_module: str, job: Callable[[], Any]) -> Any:
        """Returns the job's result, or None if its process died."""
        ours, theirs = socket.socketpair()
        with theirs:
            socket.send_fds(self.start(), [needed_module.encode().ljust(NAME_BYTES)], [theirs.fileno()])
        # A plugin may have set a default timeout for all sockets.
        ours.settimeout(None)
        with ours, ours.makefile("rb") as reply, contextlib.suppress(EOFError, OSError):
            ours.sendall(pickle.dumps(job))
            return pickle.load(reply)


def serve(jobs: socket.socket) -> NoReturn:
    """Ends when the last process that could send a job has ended."""
    try:
        foreign_plugins.listeners.clear()
        atexit._clear()
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.signal(signal.SIGCHLD, reap)
        while (message := socket.recv_fds(jobs, NAME_BYTES, 1))[1]:
            needed_module, (caller,), *_ = message
            importlib.import_module(needed_module.decode().rstrip())
            if os.fork() == 0:
                do_job(socket.socket(fileno=caller))
            os.close(caller)
    finally:
        os._exit(0)


def do_job(caller: socket.socket) -> NoReturn:
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    caller.set_inheritable(False)
    result = pickle.load(caller.makefile("rb"))()
    atexit._run_exitfuncs()
    caller.sendall(pickle.dumps(result))
    os._exit(0)
