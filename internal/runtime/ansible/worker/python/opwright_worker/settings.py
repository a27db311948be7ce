"""What the operator and the worker tell each other. The Go side is in worker.go and run.go."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass
class Settings:
    home: str
    ansible_playbook: str
    warm: bool
    shortcuts: list[str] = field(default_factory=list)
    playbook_folders: list[str] = field(default_factory=list)
    # Only text from files below these may pass from one run to the next.
    project_folders: list[str] = field(default_factory=list)


@dataclass
class Report:
    """What the worker found as it started."""

    # Says why no run is possible, unless empty.
    problem: str = ""
    warnings: list[str] = field(default_factory=list)
    version: str = ""
    python: str = ""
    warm: bool = False
    has_util: bool = False
    # The shortcuts and guards whose source is not that of a tested release.
    mismatched: list[str] = field(default_factory=list)


@dataclass
class Request:
    args: list[str]
    # Private to the run, and removed at its end.
    folder: str
    # Private to the resource, and kept from run to run.
    working_dir: str
    environment: dict[str, str]
    # Searched ahead of the configured roles path, unless empty.
    roles_folder: str
    # Starts each line of the output that is an event.
    mark: str
