"""Adds our collections to the project's Ansible configuration, and finds what is not installed."""

from __future__ import annotations

import importlib.util
import os
import sys
from pathlib import Path

from opwright_worker.settings import Report, Settings

OWN_CALLBACKS = [f"opwright.runtime.{name}" for name in ("events", "hostvars", "loopback", "netrc", "overrides")]
OWN_COLLECTIONS = str(Path(__file__).parent.parent)


def prepare(settings: Settings) -> Report:
    # Only this package was to be found there, and ansible-playbook imports nothing from its working directory.
    sys.path[:] = [path for path in sys.path if path not in (OWN_COLLECTIONS, "")]
    try:
        from ansible import constants
        from ansible.release import __version__
    except ImportError as missing:
        return Report(problem=f"{sys.executable} cannot import Ansible, install ansible-core: {missing}")

    def installed(collection: str) -> bool:
        beside_playbooks = [os.path.join(folder, "collections") for folder in settings.playbook_folders]
        roots = (*collection_roots(), *beside_playbooks, *sys.path)
        return any(Path(root, "ansible_collections", *collection.split(".")).is_dir() for root in roots)

    warnings = []
    if not importlib.util.find_spec("kubernetes"):
        warnings.append(f"Kubernetes tasks will fail, install the client: {sys.executable} -m pip install kubernetes")
    if not installed("kubernetes.core"):
        warnings.append("k8s tasks will fail, install their collection: ansible-galaxy collection install kubernetes.core")
    has_util = installed("operator_sdk.util")

    # The constants are for the warm worker, and the environment for stock Ansible.
    constants.COLLECTIONS_PATHS = [*constants.COLLECTIONS_PATHS, OWN_COLLECTIONS]
    constants.CALLBACKS_ENABLED = [*(constants.CALLBACKS_ENABLED or []), *OWN_CALLBACKS]
    os.environ["ANSIBLE_COLLECTIONS_PATH"] = os.pathsep.join(constants.COLLECTIONS_PATHS)
    os.environ["ANSIBLE_CALLBACKS_ENABLED"] = ",".join(constants.CALLBACKS_ENABLED)
    return Report(warnings=warnings, version=__version__, has_util=has_util, python=sys.executable)


def collection_roots() -> list[str]:
    from ansible import constants

    return [path.removesuffix("/ansible_collections") for path in constants.COLLECTIONS_PATHS]
