"""Each module here is one saving that can be turned off. Its install() runs in the parent."""

from __future__ import annotations

from opwright_worker.settings import Request


class Shortcut:
    """The steps that a shortcut takes in each run."""

    def begin(self, request: Request) -> None:
        pass

    def end(self) -> None:
        pass
