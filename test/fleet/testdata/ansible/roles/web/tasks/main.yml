- name: Look for the password
  kubernetes.core.k8s_info: {api_version: v1, kind: Secret, name: "{{ own.name }}", namespace: "{{ own.namespace }}"}
  register: found

- name: Draw a password
  kubernetes.core.k8s:
    definition: {apiVersion: v1, kind: Secret, metadata: "{{ own }}", stringData: {password: "p{{ 999999999999 | random }}"}}
  when: found.resources | length == 0

- name: Greet
  kubernetes.core.k8s:
    apply: true
    server_side_apply: {field_manager: web, force_conflicts: true}
    definition: {apiVersion: v1, kind: ConfigMap, metadata: "{{ own }}", data: {greeting: "{{ greeting }}"}}

- name: Make what garbage collection cannot reach
  kubernetes.core.k8s:
    definition:
      apiVersion: scheduling.k8s.io/v1
      kind: PriorityClass
      metadata: {name: "{{ own.namespace }}-{{ own.name }}"}
      value: 7
      description: "{{ greeting }}"

- name: Make or remove the extra
  kubernetes.core.k8s:
    state: "{{ 'present' if extra | default(false) else 'absent' }}"
    definition: {apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ own.name }}-extra", namespace: "{{ own.namespace }}"}}

- name: Serve
  kubernetes.core.k8s:
    merge_type: [merge]
    definition: |
      {"apiVersion": "v1", "kind": "Service", "metadata": {{ own | to_json }}, "spec": {"ports": [{"port": {{ port }}}]}}

- name: Linger
  ansible.builtin.command: sleep {{ linger }}
  when: linger is defined
