"""Tells which plugins are on the short list of those that leave their process as it was, and notices when any other is loaded.

Any other plugin is foreign. It may seed a generator or patch a library, even at import, so nothing is guessed from its text.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Callable
from typing import Any

from opwright_worker.core import ANSIBLE_FOLDER, replace

# A task may use these of ansible-core's plugins in the play's process. Any other needs a fork, but only for that task.
ACTIONS = "add_host|assert|command|copy|debug|fail|gather_facts|group_by|include_vars|normal|set_fact|shell|template|uri"
LOOKUPS = "dict|env|file|fileglob|first_found|items|list|nested|password|pipe|sequence|template|together|varnames|vars"
LISTED_BUILTIN = re.compile(rf"plugins/(action/({ACTIONS})|lookup/({LOOKUPS}))\.py$")
# Ansible imports all of its filters and tests at once, so one that is missing here is foreign.
UNLISTED_BUILTIN = re.compile(r"plugins/(filter|test)/(?!(core|encryption|files|mathstuff|uri|urls|urlsplit)\.py$)")
LISTED_FROM_COLLECTIONS = re.compile(
    r"/ansible_collections/("
    r"kubernetes/core/plugins/(action/k8s\w*\.py$|filter/k8s\.py$|modules/|module_utils/)"
    r"|operator_sdk/util/plugins/(modules|module_utils)/"
    r"|opwright/)"
)

listeners: list[Callable[[], object]] = []
# Whether foreign code has run in this process, or in the one from which it was forked.
are_loaded = False


def is_foreign(path: str) -> bool:
    if path.startswith(ANSIBLE_FOLDER):
        return bool(UNLISTED_BUILTIN.match(path, len(ANSIBLE_FOLDER)))
    return not LISTED_FROM_COLLECTIONS.search(path)


def is_listed(path: str) -> bool:
    """Whether a task may use this action or lookup without a fork."""
    if path.startswith(ANSIBLE_FOLDER):
        return bool(LISTED_BUILTIN.match(path, len(ANSIBLE_FOLDER)))
    return not is_foreign(path)


def is_local(action: Any) -> bool:
    """Whether an action works on this machine as this user, and neither it nor its connection is foreign."""
    connection = action._connection
    plugins = (action, connection, connection._shell)
    return connection.transport == "local" and not connection.become and not any(is_foreign(source_of(each)) for each in plugins)


def source_of(plugin: Any) -> str:
    return getattr(sys.modules.get(type(plugin).__module__), "__file__", None) or ""


def before_first(listener: Callable[[], object]) -> None:
    """Calls the listener just before a process first runs foreign code. Listeners are called in the order of their arrival."""
    from ansible.plugins.loader import PluginLoader
    from ansible.utils.collection_loader._collection_finder import _AnsibleCollectionPkgLoaderBase

    if not listeners:
        # A plugin of any type comes through the first, and the rest of a collection's Python through the second.
        replace(PluginLoader, "_load_module_source", load_plugin)
        replace(_AnsibleCollectionPkgLoaderBase, "get_code", load_from_collection)
    listeners.append(listener)


def load_plugin(stock: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    announce(kwargs.get("path") or args[-1])
    return stock(*args, **kwargs)


def load_from_collection(stock: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    code = stock(*args, **kwargs)
    # Looking for a module imports its collection's packages, which are nearly always empty.
    if code and code.co_names:
        announce(code.co_filename)
    return code


def announce(path: str) -> None:
    global are_loaded
    if not are_loaded and is_foreign(path):
        for listener in listeners:
            listener()
        are_loaded = True
