"""Carries what a run found costly to the parent, which then does it once for all later runs."""

from __future__ import annotations

import contextlib
import os
import pickle
from collections.abc import Iterator
from pathlib import Path
from typing import Any


class Notes:
    """Collects values from all processes of one run, since most of what a task learns would end with its fork."""

    def __init__(self, path: Path) -> None:
        self.path, self.play = path, os.getpid()
        self.own: list[Any] = []

    def add(self, note: Any) -> None:
        if os.getpid() == self.play:
            self.own.append(note)
            return
        # A note is only a saving, so a full disk must not fail the task. One write keeps it in one piece.
        with contextlib.suppress(OSError), open(self.path, "ab", buffering=0) as file:
            file.write(pickle.dumps(note))

    def __iter__(self) -> Iterator[Any]:
        yield from self.own
        with contextlib.suppress(Exception), open(self.path, "rb") as file:
            while True:
                yield pickle.load(file)


class Lessons:
    """A folder in which each run may leave one file, with a lesson for each shortcut."""

    def __init__(self, home: str) -> None:
        self.folder = Path(home, "lessons")
        self.folder.mkdir(exist_ok=True)

    def publish(self, lessons: dict[str, Any], run_folder: str) -> None:
        with contextlib.suppress(OSError):
            aside = Path(run_folder, "lessons")
            aside.write_bytes(pickle.dumps(lessons))
            aside.replace(self.folder / str(os.getpid()))

    def take(self) -> Iterator[tuple[str, Any]]:
        for file in self.folder.iterdir():
            lessons = pickle.loads(file.read_bytes())
            file.unlink()
            yield from lessons.items()
