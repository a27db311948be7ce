"""Stops a run before a key of the spec replaces a variable that the role or the playbook sets itself."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path
from typing import Any

import ansible.template
import jinja2
from ansible.plugins.callback import CallbackBase

DOCUMENTATION = """
name: overrides
type: aggregate
short_description: Keeps a resource from replacing a role's own variables
description: [Keeps a resource from replacing a role's own variables. ansible-operator enables it.]
"""

# The operator reads the variable's name from this file of the run's folder, and words the error.
OVERRIDE_FILE = "override"


class CallbackModule(CallbackBase):  # type: ignore[misc]
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "opwright.runtime.overrides"
    CALLBACK_NEEDS_ENABLED = True

    def __init__(self) -> None:
        super().__init__()
        # Taken out, since a playbook that a task starts has other variables.
        listing = os.environ.pop("OPWRIGHT_UNDECLARED", "")
        self.disabled = not listing
        self.folder = Path(listing).parent
        # These are the variables from the spec that the content has not offered to it so far.
        self.names: set[str] = set(json.loads(Path(listing).read_bytes())) if listing else set()
        self.play: Any = None

    def v2_playbook_on_play_start(self, play: Any) -> None:
        self.play = play
        for role in play.get_roles():
            self.names -= role.get_default_vars().keys() | documented(role._role_path)

    def v2_runner_on_start(self, host: Any, task: Any) -> None:
        try:
            self.check(host, task)
        except Exception as problem:
            # Ansible would only warn, and run the task unchecked.
            self._display.error(f"cannot tell whether the spec replaces one of the content's variables: {problem!r}")
            raise SystemExit(1) from problem

    def check(self, host: Any, task: Any) -> None:
        if self.names and task._role:
            self.names -= task._role.get_default_vars(dep_chain=task.get_dep_chain()).keys() | documented(task._role._role_path)
        if not self.names:
            return
        for name, value in sorted(self.hidden_values(host, task).items()):
            if not reads(value, name):
                self.stop(name)
        if task.action.rpartition(".")[2] == "set_fact":
            self.names -= {name for name in self.names & task.args.keys() if reads(task.args[name], name)}

    def hidden_values(self, host: Any, task: Any) -> dict[str, Any]:
        """Returns the content's values that the spec hides from a task: those that it would see if the spec ranked low."""
        manager, host_variables = self.play.get_variable_manager(), host.vars
        from_spec = {name: manager.extra_vars.pop(name) for name in self.names}
        host.vars = {**host_variables, **from_spec}
        try:
            variables = manager.get_vars(play=self.play, host=host, task=task)
        finally:
            host.vars = host_variables
            manager.extra_vars.update(from_spec)
        # Ansible sets these last, whatever the extra variables are.
        ignored = ("environment", "role_name") if task._role else ("environment",)
        return {
            name: variables[name] for name, value in from_spec.items() if variables[name] is not value and name not in ignored
        }

    def stop(self, name: str) -> None:
        # Ansible goes on after any other exception in a callback.
        try:
            (self.folder / OVERRIDE_FILE).write_text(name)
        finally:
            raise SystemExit(1)


def documented(role_folder: str) -> set[str]:
    """Returns the settings that a role's README shows with a value at the start of a line, which offers them."""
    try:
        text = Path(role_folder, "README.md").read_text(errors="replace")
    except OSError:
        return set()
    # An example of a whole resource has its kind there too.
    return set(re.findall(r"(?m)^(\w+): +\S", text)) - {"kind"}


def reads(value: Any, name: str) -> bool:
    """Whether a value is made from the variable that it is given to, as in `size | default(1)`, which offers that variable."""
    if not is_authors_text(value):
        return False
    try:
        template = jinja2.Environment().parse(str(value))
    except jinja2.TemplateSyntaxError:
        return False
    return any(node.name == name for node in template.find_all(jinja2.nodes.Name))


def is_authors_text(value: Any) -> bool:
    """A fact may hold text from the resource, which must not pass for an offer."""
    # Since 2.19 the author's text has a mark. Before, all other text had one.
    is_trusted = getattr(ansible.template, "is_trusted_as_template", lambda text: not hasattr(text, "__UNSAFE__"))
    return isinstance(value, str) and bool(is_trusted(value))
