"""Keeps a fork from using a connection that it inherited. Two forks on one socket would get each other's replies."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

from opwright_worker.core import replace


def keep_apart() -> None:
    """Stock Ansible's modules each have a process. Here they may leave connections in the play's, from which tasks are forked."""
    try:
        from urllib3 import HTTPConnectionPool
    except ImportError:
        return
    replace(HTTPConnectionPool, "_get_conn", own_connection)


def own_connection(stock: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    connection = stock(*args, **kwargs)
    if getattr(connection, "opened_by", os.getpid()) != os.getpid():
        # This closes only the fork's descriptor. The next request connects again.
        connection.close()
    connection.opened_by = os.getpid()
    return connection
