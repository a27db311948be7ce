"""Sets fields and conditions in an object's status."""

from __future__ import annotations

import re
from typing import Any

from ansible.module_utils.basic import AnsibleModule
from ansible_collections.operator_sdk.util.plugins.module_utils.api import AUTH_OPTIONS, Api, ApiError, Json

TIME = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d)?(\.\d+)?([+-]\d\d:\d\d|Z)"
FORMS = {
    "reason": (r"[A-Za-z][A-Za-z0-9]*", "one CamelCase word"),
    "lastHeartbeatTime": (TIME, "an RFC 3339 time"),
    "lastTransitionTime": (TIME, "an RFC 3339 time"),
}
OPTIONS = {
    **AUTH_OPTIONS,
    "api_version": {"default": "v1", "aliases": ["api", "version"]},
    "kind": {"required": True},
    "name": {"required": True},
    "namespace": {},
    "status": {"type": "dict"},
    "conditions": {
        "type": "list",
        "elements": "dict",
        "options": {
            "type": {"required": True},
            "status": {"required": True, "choices": ["True", "False", "Unknown"]},
            "message": {},
            **{field: {} for field in FORMS},
        },
    },
    "replace": {"type": "bool", "default": False, "aliases": ["force"]},
    "replace_lists": {"type": "bool", "default": False},
}
ATTEMPTS = 10


def wanted_status(module: AnsibleModule) -> Json:
    status = dict(module.params["status"] or {})
    conditions = [{key: value for key, value in each.items() if value is not None} for each in module.params["conditions"] or []]
    for condition in conditions:
        for field, (form, description) in FORMS.items():
            if condition.get(field) and not re.fullmatch(form, condition[field]):
                module.fail_json(msg=f"the {field} of the condition {condition['type']} must be {description}")
    if conditions and status.get("conditions"):
        module.fail_json(msg="give conditions either under status or as conditions, not both")
    return {**status, "conditions": conditions} if conditions else status


def merge_conditions(stored: list[Json], given: list[Json]) -> list[Json]:
    merged = {condition.get("type"): condition for condition in stored}
    for condition in given:
        old = merged.get(condition["type"], {})
        if any(old.get(key) != value for key, value in condition.items() if key != "lastTransitionTime"):
            merged[condition["type"]] = condition
    return list(merged.values())


def contains(stored: Any, wanted: Any, whole_lists: bool) -> bool:
    if isinstance(stored, dict) and isinstance(wanted, dict):
        return all(contains(stored.get(key), value, whole_lists) for key, value in wanted.items())
    if isinstance(stored, list) and isinstance(wanted, list) and not whole_lists:
        return all(item in stored for item in wanted)
    return bool(stored == wanted)


def write(api: Api, path: str, status: Json, params: Json) -> tuple[Json, bool]:
    current = api.call("GET", path)
    stored = current.get("status") or {}
    if params["replace"]:
        return (current, False) if stored == status else (api.call("PUT", path + "/status", {**current, "status": status}), True)
    patch: Json = {"status": status}
    if status.get("conditions"):
        # A patch replaces the whole list, so it must not pass over a condition that someone has just set.
        conditions = merge_conditions(stored.get("conditions") or [], status["conditions"])
        version = current["metadata"]["resourceVersion"]
        patch = {"metadata": {"resourceVersion": version}, "status": {**status, "conditions": conditions}}
    if contains(stored, patch["status"], params["replace_lists"]):
        return current, False
    return api.call("PATCH", path + "/status", patch), True


def main() -> None:
    module = AnsibleModule(argument_spec=OPTIONS)
    params, status, api = module.params, wanted_status(module), Api(module)
    for attempt in range(1, ATTEMPTS + 1):
        try:
            path = api.locate(params["api_version"], params["kind"], params["namespace"], params["name"], "status")
            result, changed = write(api, path, status, params)
            module.exit_json(changed=changed, result=result)
        except ApiError as error:
            if error.status != 409 or attempt == ATTEMPTS:
                module.fail_json(msg=f"the status of {params['kind']} {params['name']} was not set: {error}")


if __name__ == "__main__":
    main()
