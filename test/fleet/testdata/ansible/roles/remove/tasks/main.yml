- name: Remove what garbage collection cannot reach
  kubernetes.core.k8s: {state: absent, api_version: scheduling.k8s.io/v1, kind: PriorityClass, name: "{{ own.namespace }}-{{ own.name }}"}
