- group: test.opwright.io
  version: v1
  kind: Web
  role: web
  # At the default of 20, a resource with a run each minute would take the whole soak to reach its limit.
  maxRunnerArtifacts: 3
  vars: &vars
    own: {name: "{{ ansible_operator_meta.name }}", namespace: "{{ ansible_operator_meta.namespace }}"}
  finalizer: {name: test.opwright.io/remove, role: remove, vars: *vars}
