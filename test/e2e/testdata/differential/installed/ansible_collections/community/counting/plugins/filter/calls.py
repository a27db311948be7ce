from typing import Any

from ansible_collections.community.counting.plugins.module_utils.counter import calls


class FilterModule:
    def filters(self) -> dict[str, Any]:
        return {"calls": lambda _: next(calls)}
