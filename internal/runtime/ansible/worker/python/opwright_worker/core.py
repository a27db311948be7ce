"""The Ansible that is installed, and the one way in which it is hooked."""

from __future__ import annotations

import functools
import os
import re
import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import ansible
from ansible.release import __version__

VERSION = tuple(int(part) for part in __version__.split(".")[:2])
OLDEST, NEWEST = (2, 16), (2, 20)
# Since 2.19 values carry tags, and modules are spoken to through serialization profiles.
TAGGED = VERSION >= (2, 19)

ANSIBLE_FOLDER = os.path.dirname(ansible.__file__) + os.sep
KNOWN_COLLECTION = re.compile(r"/ansible_collections/(kubernetes/core|operator_sdk/util|opwright/runtime)/")
PUBLISHED_COLLECTION = re.compile(r"/ansible_collections/(ansible|community)/")


def is_known(path: str) -> bool:
    """Whether a file is of the code that the shortcuts are tested with."""
    return path.startswith(ANSIBLE_FOLDER) or bool(KNOWN_COLLECTION.search(path))


def is_published(path: str) -> bool:
    """Whether a file is known, or of Ansible's widely used collections and so not the project's own."""
    return is_known(path) or bool(PUBLISHED_COLLECTION.search(path))


def replace(holder: Any, name: str, replacement: Callable[..., Any]) -> None:
    """Hooks a function, which the replacement gets as its first argument. A missing one stops the warm start."""
    stock = getattr(holder, name)

    @functools.wraps(stock, updated=())
    def hooked(*args: Any, **kwargs: Any) -> Any:
        return replacement(stock, *args, **kwargs)

    setattr(holder, name, hooked)


def with_function(module: Any, name: str, function: Callable[..., Any]) -> SimpleNamespace:
    """Stands in for a module, so that a function differs for only one of its users."""
    return SimpleNamespace(**{**vars(module), name: function})


def forget_kubernetes_configuration() -> None:
    """The client keeps the last kubeconfig in a global, and reads KUBECONFIG only at import."""
    if kubernetes := sys.modules.get("kubernetes"):
        kubernetes.client.Configuration._default = None
        location = os.environ.get("KUBECONFIG", "~/.kube/config")
        kubernetes.config.KUBE_CONFIG_DEFAULT_LOCATION = location
        kubernetes.config.kube_config.KUBE_CONFIG_DEFAULT_LOCATION = location


def is_local(action: Any) -> bool:
    """Whether an action works on this machine as this user, through Ansible's own local connection."""
    connection = action._connection
    return connection.transport == "local" and not connection.become and is_known(connection._original_path)
