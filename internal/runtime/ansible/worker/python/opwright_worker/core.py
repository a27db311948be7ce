"""The Ansible that is installed, and the one way in which it is hooked."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable
from typing import Any

import ansible

ANSIBLE_FOLDER = os.path.dirname(ansible.__file__) + os.sep
# Since 2.19 values carry tags, and modules are spoken to through serialization profiles.
TAGGED = os.path.isdir(ANSIBLE_FOLDER + "module_utils/_internal/_datatag")


def replace(holder: Any, name: str, replacement: Callable[..., Any]) -> None:
    """Hooks a function, which the replacement gets as its first argument. It must be listed in hooks.py."""
    stock = getattr(holder, name)

    @functools.wraps(stock, updated=())
    def hooked(*args: Any, **kwargs: Any) -> Any:
        return replacement(stock, *args, **kwargs)

    setattr(holder, name, hooked)


def find_kubeconfig() -> None:
    """The Kubernetes client reads KUBECONFIG only at import."""
    if kubernetes := sys.modules.get("kubernetes"):
        location = os.environ.get("KUBECONFIG", "~/.kube/config")
        kubernetes.config.KUBE_CONFIG_DEFAULT_LOCATION = location
        kubernetes.config.kube_config.KUBE_CONFIG_DEFAULT_LOCATION = location
