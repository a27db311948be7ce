- hosts: localhost
  gather_facts: false
  collections: [kubernetes.core, operator_sdk.util]
  vars:
    here: "{{ ansible_operator_meta.namespace }}"
    map: {apiVersion: v1, kind: ConfigMap, metadata: {name: web, namespace: "{{ here }}"}, data: {text: "{{ settings.text }}"}}
  tasks:
    - {k8s: {definition: "{{ map }}"}, check_mode: true}
    - {k8s: {definition: "{{ map }}"}, loop: [created, unchanged]}
    - {k8s: {definition: "{{ map | combine({'data': {'more': 'x'}}) }}", apply: true}, diff: true}
    - k8s: {template: service.yaml.j2}
    - k8s_json_patch: {kind: ConfigMap, name: web, namespace: "{{ here }}", patch: [{op: remove, path: /data/more}]}
    - k8s_info: {kind: ConfigMap, namespace: "{{ here }}"}
    - {k8s: {definition: "{{ map | combine({'data': {'bad key': 'x'}}) }}"}, ignore_errors: true}
    - {k8s: {kind: ConfigMap, state: sideways}, ignore_errors: true}
    - {k8s_info: {kind: NoSuchKind}}
    - name: Definitions as text, some of which only one of YAML's parsers takes
      k8s: {namespace: "{{ here }}", definition: "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: web}\ndata:\n  more:{{ item }}\n---\n"}
      loop: [" 'é'", " |\n    two\n    lines", "\ttab", " [open"]
      ignore_errors: true
    - {name: Classes of the client that nothing has named yet, k8s_cluster_info: {}, register: cluster, no_log: true}
    - debug: {msg: "{{ cluster.version.client }} {{ lookup('client_names') }}"}
    - {k8s_exec: {namespace: "{{ here }}", pod: missing, command: date}, ignore_errors: true}
    - debug: {msg: "{{ query('kubernetes.core.k8s', kind='Service', namespace=here) | map(attribute='spec.ports') }}"}
    - k8s_status: {api_version: "{{ group }}/v1", kind: Web, name: a, namespace: "{{ here }}", status: {seen: true}}
      no_log: true

    - name: A kind that the run itself defines
      no_log: true
      changed_when: false
      k8s:
        definition:
          apiVersion: apiextensions.k8s.io/v1
          kind: CustomResourceDefinition
          metadata: {name: "gadgets.{{ here }}.{{ group }}"}
          spec:
            group: "{{ here }}.{{ group }}"
            scope: Namespaced
            names: {kind: Gadget, plural: gadgets}
            versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
    - k8s: {definition: {apiVersion: "{{ here }}.{{ group }}/v1", kind: Gadget, metadata: {name: web, namespace: "{{ here }}"}}}
      register: made
      until: made is succeeded
      retries: 30
      delay: 1
      no_log: true

    - name: A task's own server, after tasks that loaded a kubeconfig
      k8s_info: {kind: ConfigMap, host: "{{ other_server }}"}
      environment: {K8S_AUTH_KUBECONFIG: "", KUBECONFIG: "{{ dir }}/../other.kubeconfig"}
      ignore_errors: true
    - name: A task's own host and key
      k8s_info: {kind: ConfigMap, host: "{{ other_server }}", username: someone, password: something}
      ignore_errors: true
    - {name: A variable that the worker does not know, k8s_info: {kind: Service, namespace: "{{ here }}"}, environment: {OTHER: x}}
    - k8s: {kind: Service, name: web, namespace: "{{ here }}", state: absent}
