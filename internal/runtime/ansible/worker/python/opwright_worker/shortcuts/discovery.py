"""Starts each run with what earlier ones learned of the cluster's APIs, for as long as those stay the same."""

from __future__ import annotations

import contextlib
import json
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from opwright_worker.core import replace, with_function
from opwright_worker.lessons import Lessons
from opwright_worker.settings import Request, Settings
from opwright_worker.shortcuts import Shortcut


def install(settings: Settings, lessons: Lessons) -> Shortcut:
    lessons.load(["kubernetes"], [])
    return Discovery(settings)


def dump(value: Any, file: Any, **options: Any) -> None:
    file.write(json.dumps(value, **options))


class Discovery(Shortcut):
    """The client names its cache after the server's address, which here has the run's credential in it."""

    def __init__(self, settings: Settings) -> None:
        self.folder = Path(settings.home, "discovery")
        self.folder.mkdir(exist_ok=True)
        self.request: Request | None = None
        # The run's own copy of each shared file, with the time at which it was made.
        self.copies: dict[Path, tuple[Path, int]] = {}
        if kubernetes := sys.modules.get("kubernetes"):
            replace(kubernetes.dynamic.DynamicClient, "__init__", self.new_client)
            # A search for a missing kind writes the cache many times, and json.dump encodes in pure Python.
            kubernetes.dynamic.discovery.json = with_function(json, "dump", dump)

    def begin(self, request: Request) -> None:
        self.request = request

    def new_client(
        self, stock: Callable[..., None], new: Any, client: Any, cache_file: Any = None, discoverer: Any = None
    ) -> None:
        request = self.request
        if request and request.discovery and not cache_file and client.configuration.host == request.proxy:
            # Each kind of discoverer has a format of its own.
            shared = self.folder / f"{request.discovery}-{getattr(discoverer, '__module__', 'default')}"
            cache_file = Path(request.folder, shared.name)
            if shared not in self.copies:
                self.copies[shared] = cache_file, 0
                with contextlib.suppress(OSError):
                    shutil.copy2(shared, cache_file)
                    self.copies[shared] = cache_file, cache_file.stat().st_mtime_ns
        stock(new, client, cache_file, discoverer)

    def end(self) -> None:
        for shared, (own, copied_at) in self.copies.items():
            with contextlib.suppress(OSError):
                if own.stat().st_mtime_ns != copied_at:
                    own.replace(shared)
                    for other in self.folder.iterdir():
                        if other.name.partition("-")[0] != shared.name.partition("-")[0]:
                            other.unlink()
