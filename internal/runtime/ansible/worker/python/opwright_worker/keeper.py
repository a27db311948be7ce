"""One process for each run that outlives it, reports how it ended, and leaves none of its descendants."""

from __future__ import annotations

import contextlib
import ctypes
import json
import os
import signal
import socket
import sys
import threading
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from opwright_worker.settings import Request

Start = Callable[[Request], int]

PR_SET_PDEATHSIG = 1
PR_SET_CHILD_SUBREAPER = 36
LINUX = sys.platform == "linux"
libc = ctypes.CDLL(None)


def reap(*_: object) -> None:
    """Waits for children as they end. Ignoring the signal would leave them out of this process's CPU time."""
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def keep(operator: socket.socket, start: Start) -> NoReturn:
    try:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        # Tasks leave their process group, and async ones their parent. As orphans they come to us.
        if LINUX:
            libc.prctl(PR_SET_CHILD_SUBREAPER, 1)
        with operator.makefile("rb") as lines:
            request = Request(**json.loads(lines.readline()))
        if (run := os.fork()) == 0:
            become_run(operator, request, start)

        def tell(**event: object) -> None:
            with contextlib.suppress(OSError):
                operator.sendall(f"{request.mark}{json.dumps(event)}\n".encode())

        tell(event="process", code=run)
        threading.Thread(target=cancel_on_hang_up, args=(operator, run), daemon=True).start()
        while (ended := os.wait())[0] != run:
            pass
        end_descendants(run)
        tell(event="exit", code=os.waitstatus_to_exitcode(ended[1]))
    finally:
        os._exit(0)


def become_run(operator: socket.socket, request: Request, start: Start) -> NoReturn:
    code = 250
    try:
        os.setsid()
        if LINUX:
            libc.prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
        os.dup2(operator.fileno(), 1)
        os.dup2(operator.fileno(), 2)
        operator.close()
        code = start(request)
    except Exception:
        traceback.print_exc()
    finally:
        with contextlib.suppress(OSError, ValueError):
            sys.stdout.flush()
        os._exit(code)


def cancel_on_hang_up(operator: socket.socket, run: int) -> None:
    with contextlib.suppress(OSError):
        operator.recv(1)
    with contextlib.suppress(OSError):
        os.kill(run, signal.SIGKILL)


def end_descendants(run: int) -> None:
    with contextlib.suppress(OSError):
        os.killpg(run, signal.SIGKILL)
    with contextlib.suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                for child in children():
                    os.kill(child, signal.SIGKILL)
                os.wait()


def children() -> list[int]:
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            if int(stat.read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                found.append(int(stat.parent.name))
    return found
