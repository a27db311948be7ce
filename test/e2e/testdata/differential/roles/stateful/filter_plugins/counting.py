import os
import random
from typing import Any

import yaml
from ansible.module_utils.basic import AnsibleModule

calls = []
# Each process that imports this file leaves one more mark.
os.environ["IMPORTS"] = os.environ.get("IMPORTS", "") + "x"


def count(_: Any) -> int:
    calls.append(1)
    return len(calls)


def leave_traces(_: Any) -> float:
    random.seed(1)
    os.environ["TRACE"] = "left"
    os.umask(0o077)
    return random.random()


def has_seed(_: Any) -> bool:
    seeded = random.Random(1)
    seeded.random()
    return random.getstate() == seeded.getstate()


def patch_libraries(value: Any) -> Any:
    yaml.SafeLoader.add_constructor("tag:yaml.org,2002:str", lambda *_: "patched")
    AnsibleModule.exit_json = lambda module, **_: module.fail_json(msg="patched")
    return value


class FilterModule:
    def filters(self) -> dict[str, Any]:
        return {"count_calls": count, "leave_traces": leave_traces, "has_seed": has_seed, "patch_libraries": patch_libraries}
