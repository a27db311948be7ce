"""Reads and writes one Kubernetes object. It asks only for the API version in hand, so it needs no discovery cache."""

from __future__ import annotations

import json
import os
from typing import Any
from urllib.parse import quote

from ansible.module_utils.basic import AnsibleModule, missing_required_lib

Json = dict[str, Any]

AUTH_OPTIONS: dict[str, Json] = {
    "kubeconfig": {"type": "path"},
    "context": {},
    "host": {},
    "api_key": {"no_log": True},
    "username": {},
    "password": {"no_log": True},
    "validate_certs": {"type": "bool", "aliases": ["verify_ssl"]},
    "ca_cert": {"type": "path", "aliases": ["ssl_ca_cert"]},
    "client_cert": {"type": "path", "aliases": ["cert_file"]},
    "client_key": {"type": "path", "aliases": ["key_file"]},
    "proxy": {},
    "persist_config": {"type": "bool"},
}


class ApiError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def credentials(module: AnsibleModule) -> Json:
    """Each option under the client's name for it, which is its alias, from the task or else K8S_AUTH_*."""
    found = {}
    for option, spec in AUTH_OPTIONS.items():
        names = [option, *spec.get("aliases", [])]
        value = module.params[option]
        if value is None:
            value = next(filter(None, (os.environ.get(f"K8S_AUTH_{name.upper()}") for name in names)), None)
        if value is not None:
            found[names[-1]] = module.boolean(value) if spec.get("type") == "bool" else value
    return found


def connect(module: AnsibleModule) -> Any:
    try:
        import kubernetes
        import urllib3
    except ImportError:
        module.fail_json(msg=missing_required_lib("kubernetes"))
    given, configuration = credentials(module), kubernetes.client.Configuration()
    configuration.no_proxy = os.environ.get("K8S_AUTH_NO_PROXY")
    file, context, persist = (given.pop(name, None) for name in ("kubeconfig", "context", "persist_config"))
    if "host" not in given or not ("api_key" in given or "password" in given):
        if file or context or "KUBERNETES_SERVICE_HOST" not in os.environ:
            kubernetes.config.load_kube_config(file, context, configuration, bool(persist))
        else:
            kubernetes.config.load_incluster_config(configuration)
    headers = {}
    if "api_key" in given:
        headers["authorization"] = "Bearer " + given.pop("api_key")
    elif "username" in given and "password" in given:
        headers = urllib3.make_headers(basic_auth=f"{given['username']}:{given['password']}")
    vars(configuration).update(given)
    if headers:
        configuration.api_key = {}
    client = kubernetes.client.ApiClient(configuration)
    client.default_headers.update(headers)
    return client


class Api:
    def __init__(self, module: AnsibleModule) -> None:
        self.client = connect(module)

    def call(self, method: str, path: str, body: Json | None = None) -> Json:
        from kubernetes.client.rest import ApiException

        headers = {"Content-Type": "application/merge-patch+json" if method == "PATCH" else "application/json"}
        try:
            reply = self.client.call_api(
                path, method, header_params=headers, body=body, auth_settings=["BearerToken"], _preload_content=False
            )[0]
        except ApiException as refusal:
            try:
                message = json.loads(refusal.body)["message"]
            except (KeyError, TypeError, ValueError):
                message = f"{refusal.status} {refusal.reason}"
            raise ApiError(refusal.status, message) from None
        return dict(json.loads(reply.data))

    def find(self, path: str) -> Json | None:
        try:
            return self.call("GET", path)
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    def locate(self, api_version: str, kind: str, namespace: str | None, name: str, subresource: str = "") -> str:
        """The object's path. The kind may also be a plural, singular or short name."""
        root = ("/apis/" if "/" in api_version else "/api/") + quote(api_version)
        resources = {each["name"]: each for each in (self.find(root) or {}).get("resources", [])}
        for plural, each in resources.items():
            if "/" not in plural and kind in (each["kind"], plural, each.get("singularName"), *each.get("shortNames", [])):
                if subresource and f"{plural}/{subresource}" not in resources:
                    raise ApiError(400, f"{api_version} {kind} has no {subresource} subresource, add it to the CRD")
                if each["namespaced"] and not namespace:
                    raise ApiError(400, f"{api_version} {kind} is namespaced, give its namespace")
                scope = ["namespaces", str(namespace)] if each["namespaced"] else []
                return "/".join([root, *(quote(part, safe="") for part in (*scope, plural, name))])
        raise ApiError(404, f"the cluster has no kind {kind} in {api_version}")
