"""The run that is a fork of a loaded Ansible. Without its shortcuts it hooks nothing, so it serves any version."""

from __future__ import annotations

import atexit
import importlib
import os
import secrets
import sys
import tempfile

import ansible.utils.vars
from ansible import constants
from ansible.cli.playbook import PlaybookCLI

from opwright_worker import play
from opwright_worker.lessons import Lessons
from opwright_worker.settings import Request, Settings
from opwright_worker.shortcuts import Shortcut


class Warm:
    def __init__(self, settings: Settings, shortcuts: list[str]) -> None:
        self.lessons = Lessons(settings.home)
        self.shortcuts: dict[str, Shortcut] = {
            name: importlib.import_module(f"opwright_worker.shortcuts.{name}").install(settings) for name in shortcuts
        }

    def learn(self) -> None:
        for name, lesson in self.lessons.take():
            self.shortcuts[name].learn(lesson)

    def start(self, request: Request) -> int:
        play.enter(request)
        atexit._clear()
        tempfile.tempdir = None
        constants.DEFAULT_LOCAL_TMP = tempfile.mkdtemp(prefix="ansible-local-", dir=os.environ["ANSIBLE_LOCAL_TEMP"])
        # Python reseeds its own generator at a fork, but this part of every task's UUID was drawn at import.
        ansible.utils.vars.random_int = secrets.token_hex(4)
        for shortcut in self.shortcuts.values():
            shortcut.begin(request)
        sys.argv = ["ansible-playbook", *request.args]
        code = 0
        try:
            PlaybookCLI.cli_executor(sys.argv)
        except SystemExit as stop:
            code = stop.code if isinstance(stop.code, int) else int(bool(stop.code))
        atexit._run_exitfuncs()
        lessons = {name: shortcut.end() for name, shortcut in self.shortcuts.items()}
        if any(lessons.values()):
            self.lessons.publish({name: lesson for name, lesson in lessons.items() if lesson}, request.folder)
        return code
