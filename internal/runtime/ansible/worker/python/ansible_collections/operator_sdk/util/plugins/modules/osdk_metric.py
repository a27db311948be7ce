"""Changes a metric that the operator exposes."""

from __future__ import annotations

import json
import os
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

from ansible.module_utils.basic import AnsibleModule

DEFAULT_ADDRESS = "http://localhost:5050/metrics"
FLAG, NUMBER = {"type": "bool"}, {"type": "float"}
TYPES = {
    "counter": {"increment": FLAG, "add": NUMBER},
    "gauge": {
        "increment": FLAG,
        "decrement": FLAG,
        "set_to_current_time": FLAG,
        "set": NUMBER,
        "add": NUMBER,
        "subtract": NUMBER,
    },
    "histogram": {"observe": NUMBER},
    "summary": {"observe": NUMBER},
}
OPTIONS = {
    "name": {"required": True},
    "description": {"required": True},
    "address": {"default": DEFAULT_ADDRESS},
    **{name: {"type": "dict", "options": options} for name, options in TYPES.items()},
}


def main() -> None:
    module = AnsibleModule(argument_spec=OPTIONS)
    payload = {key: module.params[key] for key in ("name", "description", *TYPES) if module.params[key] is not None}
    request = Request(module.params["address"], json.dumps(payload).encode(), {"Content-Type": "application/json"})
    if request.full_url == DEFAULT_ADDRESS:
        request.full_url = os.environ["OPWRIGHT_METRICS_URL"]
        request.add_header("Authorization", "Bearer " + os.environ["OPWRIGHT_TOKEN"])
    try:
        build_opener(ProxyHandler({})).open(request, timeout=30).close()
    except HTTPError as refusal:
        module.fail_json(msg=refusal.read().decode().strip(), status_code=refusal.code)
    module.exit_json(changed=True)


if __name__ == "__main__":
    main()
