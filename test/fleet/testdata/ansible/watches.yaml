- group: test.opwright.io
  version: v1
  kind: Web
  role: web
  vars: &vars
    own: {name: "{{ ansible_operator_meta.name }}", namespace: "{{ ansible_operator_meta.namespace }}"}
  finalizer: {name: test.opwright.io/remove, role: remove, vars: *vars}
