"""Asks for another run after some time. The operator learns of it from the task's event."""

from __future__ import annotations

import re

from ansible.module_utils.basic import AnsibleModule


def main() -> None:
    module = AnsibleModule(argument_spec={"time": {"required": True}})
    if not re.fullmatch(r"0|(\d+(h|ms|m|s))+", module.params["time"]):
        module.fail_json(msg=f"{module.params['time']!r} is not a valid time: write it like 30s, 5m or 1h")
    module.exit_json(period=module.params["time"])


if __name__ == "__main__":
    main()
