"""What the operator tells the worker. The Go side of both is in worker.go and run.go."""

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
    # Stands for the cluster's present set of APIs, unless empty.
    discovery: str
    proxy: str
