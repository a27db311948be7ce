"""What every run does first, and the run that is stock Ansible."""

from __future__ import annotations

import os

from opwright_worker.keeper import Start
from opwright_worker.settings import Request, Settings


def enter(request: Request) -> None:
    from ansible import constants

    os.chdir(request.working_dir)
    os.environ.update(request.environment, PWD=request.working_dir, OPWRIGHT_EVENT_MARK=request.mark)
    if request.roles_folder:
        constants.DEFAULT_ROLES_PATH = [request.roles_folder, *constants.DEFAULT_ROLES_PATH]
        os.environ["ANSIBLE_ROLES_PATH"] = os.pathsep.join(constants.DEFAULT_ROLES_PATH)


def start_stock(settings: Settings) -> Start:
    def start(request: Request) -> int:
        enter(request)
        os.execv(settings.ansible_playbook, [settings.ansible_playbook, *request.args])

    return start
