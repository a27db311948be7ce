"""Chooses the shortcuts that are safe with what is installed, and checks that the guards can be set."""

from __future__ import annotations

import os
import sys

from opwright_worker import components, digests
from opwright_worker.core import ANSIBLE_FOLDER, TAGGED
from opwright_worker.hooks import GUARDS, HOOKS
from opwright_worker.settings import Report, Settings


def choose_shortcuts(settings: Settings, report: Report) -> list[str]:
    """Tells in the report of each shortcut and guard whose source is not that of a tested release."""
    releases = installed(settings)
    wanted = settings.shortcuts if settings.warm else []
    # Since 2.19 no text is a template unless it is marked as one, so nothing is hooked for that.
    guards = [name for name in GUARDS if not (TAGGED and name == "hostvars")]
    for name in (*wanted, *guards):
        for release in releases:
            if mismatches := release.mismatches(HOOKS[name]):
                report.mismatched.append(name)
                tell(report, name, f"{release.package.name} {release.version()}", mismatches)
                break
    return [name for name in wanted if name not in report.mismatched]


def installed(settings: Settings) -> list[digests.Release]:
    ansible_root = os.path.dirname(ANSIBLE_FOLDER.rstrip(os.sep))
    releases = digests.find_releases([*components.collection_roots(), ansible_root, *sys.path])
    # A collection beside a playbook outranks the installed one, but only for that playbook.
    for folder in settings.playbook_folders:
        releases += digests.find_releases([os.path.join(folder, "collections")])
    return releases


def tell(report: Report, name: str, release: str, mismatches: dict[str, str]) -> None:
    difference = f"{release} differs from every tested release in {', '.join(mismatches)}"
    if name not in GUARDS:
        report.warnings.append(f"the warm worker's shortcut {name} is off, which makes runs slower: {difference}")
    elif digests.ABSENT in mismatches.values():
        report.problem = f"the guard {name} cannot be set, install an earlier release: {difference}"
    else:
        report.warnings.append(f"the guard {name} stays on, but is untested: {difference}")
