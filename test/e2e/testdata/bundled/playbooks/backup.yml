- hosts: localhost
  gather_facts: false
  tasks:
    - kubernetes.core.k8s_info: {kind: Pod, namespace: "{{ ansible_operator_meta.namespace }}", name: db-0}
      register: db
      failed_when: not db.resources
