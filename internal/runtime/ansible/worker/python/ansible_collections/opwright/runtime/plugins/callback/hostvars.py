"""Keeps text that is marked as no template from losing that mark on its way through `hostvars`, as it can before 2.19."""

from __future__ import annotations

import re
from typing import Any

import ansible.template
from ansible.plugins.callback import CallbackBase

DOCUMENTATION = """
name: hostvars
type: aggregate
short_description: Keeps a resource's text from being evaluated
description: [Keeps a resource's text from being evaluated after it is read through hostvars. ansible-operator enables it.]
"""

TEMPLATE_START = re.compile(r"\{[{%#]|#jinja2")


class CallbackModule(CallbackBase):  # type: ignore[misc]
    """It takes no event. It is a callback since that is the one way into stock Ansible's process before the first task."""

    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "opwright.runtime.hostvars"
    CALLBACK_NEEDS_ENABLED = True

    def __init__(self) -> None:
        super().__init__()
        self.disabled = True
        if not hasattr(ansible.template, "trust_as_template"):
            mark_results()


def mark_results() -> None:
    from ansible.template import Templar
    from ansible.utils.unsafe_proxy import wrap_var
    from ansible.vars.hostvars import HostVars

    stock_read, stock_template = HostVars.raw_get, Templar.do_template
    reads = 0

    def raw_get(*args: Any) -> Any:
        nonlocal reads
        reads += 1
        return stock_read(*args)

    def do_template(*args: Any, **kwargs: Any) -> Any:
        before = reads
        result = stock_template(*args, **kwargs)
        # What hostvars gives has been evaluated already, so any template that is left in the result is only text.
        return wrap_var(result) if reads > before and TEMPLATE_START.search(str(result)) else result

    HostVars.raw_get, Templar.do_template = raw_get, do_template
