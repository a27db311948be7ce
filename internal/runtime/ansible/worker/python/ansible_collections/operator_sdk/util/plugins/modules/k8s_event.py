"""Creates a core Event, or counts it again."""

from __future__ import annotations

from datetime import datetime, timezone

from ansible.module_utils.basic import AnsibleModule
from ansible_collections.operator_sdk.util.plugins.module_utils.api import AUTH_OPTIONS, Api, ApiError, Json

REQUIRED = {"required": True}
OPTIONS = {
    **AUTH_OPTIONS,
    **dict.fromkeys(("name", "namespace", "reason", "message"), REQUIRED),
    "type": {"choices": ["Normal", "Warning"]},
    "source": {"type": "dict", "options": {"component": REQUIRED}},
    "reportingComponent": {},
    "involvedObject": {"type": "dict", "options": dict.fromkeys(("apiVersion", "kind", "name", "namespace"), REQUIRED)},
    "appendTimestamp": {"type": "bool"},
    # Accepted and unused.
    "state": {"default": "present", "choices": ["present", "absent"]},
    "merge_type": {"type": "list", "elements": "str", "choices": ["json", "merge", "strategic-merge"]},
}


def reference(api: Api, given: Json) -> Json:
    """With its UID, the event shows in `kubectl describe`."""
    try:
        found = api.call("GET", api.locate(given["apiVersion"], given["kind"], given["namespace"], given["name"]))
    except ApiError as error:
        if error.status == 404:
            return given
        raise
    return {**given, **{key: found["metadata"][key] for key in ("uid", "resourceVersion")}}


def record(api: Api, params: Json) -> tuple[Json | None, Json]:
    now = datetime.now(timezone.utc)
    name = params["name"] + (now.strftime(".%Y%m%d%H%M%S%f") if params["appendTimestamp"] else "")
    event = {key: params[key] for key in ("reason", "message", "type", "source", "reportingComponent")}
    event.update(count=1, firstTimestamp=now.isoformat(), lastTimestamp=now.isoformat())
    if params["involvedObject"]:
        event["involvedObject"] = reference(api, params["involvedObject"])
    path = api.locate("v1", "Event", params["namespace"], name)
    earlier = None if params["appendTimestamp"] else api.find(path)
    if earlier is None:
        body = {"apiVersion": "v1", "kind": "Event", "metadata": {"name": name}, **event}
        return None, api.call("POST", path.rpartition("/")[0], body)
    if earlier.get("reason") == params["reason"]:
        event.update(count=earlier.get("count", 1) + 1, firstTimestamp=earlier.get("firstTimestamp"))
    return earlier, api.call("PATCH", path, event)


def main() -> None:
    module = AnsibleModule(argument_spec=OPTIONS)
    try:
        earlier, result = record(Api(module), module.params)
        module.exit_json(changed=result != earlier, result=result)
    except ApiError as error:
        module.fail_json(msg=f"the event {module.params['name']} was not recorded: {error}")


if __name__ == "__main__":
    main()
