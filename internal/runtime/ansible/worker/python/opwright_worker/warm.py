"""The run that is a fork of a loaded Ansible."""

from __future__ import annotations

import atexit
import importlib
import os
import secrets
import sys
import tempfile

import ansible.cli
import ansible.utils.vars
from ansible import constants
from ansible.cli.playbook import PlaybookCLI
from ansible.plugins.loader import init_plugin_loader

from opwright_worker import connections, play
from opwright_worker.core import NEWEST, OLDEST, VERSION, replace
from opwright_worker.lessons import Lessons
from opwright_worker.settings import Request, Settings
from opwright_worker.shortcuts import Shortcut


class Warm:
    def __init__(self, settings: Settings) -> None:
        if not OLDEST <= VERSION <= NEWEST:
            raise RuntimeError("the warm worker knows ansible-core {}.{} to {}.{}".format(*OLDEST, *NEWEST))
        init_plugin_loader()
        replace(ansible.cli, "init_plugin_loader", lambda _stock, _paths=None: None)
        connections.keep_apart()
        self.lessons = Lessons(settings)
        self.shortcuts: list[Shortcut] = [
            importlib.import_module(f"opwright_worker.shortcuts.{name}").install(settings, self.lessons)
            for name in settings.shortcuts
        ]
        self.lessons.load_usual()

    def learn(self) -> None:
        self.lessons.absorb()

    def start(self, request: Request) -> int:
        play.enter(request)
        atexit._clear()
        tempfile.tempdir = None
        constants.DEFAULT_LOCAL_TMP = tempfile.mkdtemp(prefix="ansible-local-", dir=os.environ["ANSIBLE_LOCAL_TEMP"])
        # Python reseeds its own generator at a fork, but this part of every task's UUID was drawn at import.
        ansible.utils.vars.random_int = secrets.token_hex(4)
        for shortcut in self.shortcuts:
            shortcut.begin(request)
        self.lessons.begin()
        sys.argv = ["ansible-playbook", *request.args]
        code = 0
        try:
            PlaybookCLI.cli_executor(sys.argv)
        except SystemExit as stop:
            code = stop.code if isinstance(stop.code, int) else int(bool(stop.code))
        atexit._run_exitfuncs()
        for shortcut in self.shortcuts:
            shortcut.end()
        self.lessons.publish()
        return code
