import os
from typing import Any

from ansible.plugins.vars import BaseVarsPlugin


class VarsModule(BaseVarsPlugin):
    def get_vars(self, loader: Any, path: str, entities: Any) -> dict[str, Any]:
        """Leaves a mark in each process that asks for the variables of the host `right`."""
        if any(each.name == "right" for each in entities):
            os.environ["ASKED"] = "yes"
        return {}
