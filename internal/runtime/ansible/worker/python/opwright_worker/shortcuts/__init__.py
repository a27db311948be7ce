"""Each module here is one saving that can be turned off. Its install() runs in the parent."""

from __future__ import annotations

from typing import Any

from opwright_worker.settings import Request


class Shortcut:
    """The steps that a shortcut takes in each run."""

    def begin(self, request: Request) -> None:
        pass

    def end(self) -> Any:
        """Returns a lesson for the parent, if there is one."""

    def learn(self, lesson: Any) -> None:
        """Takes in a lesson in the parent."""
