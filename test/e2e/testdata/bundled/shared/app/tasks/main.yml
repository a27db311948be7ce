- name: Read the operator's own pod
  kubernetes.core.k8s_info:
    kind: Pod
    namespace: "{{ lookup('env', 'POD_NAMESPACE') }}"
    name: "{{ lookup('env', 'POD_NAME') }}"
  register: own
- kubernetes.core.k8s:
    definition:
      apiVersion: apps/v1
      kind: StatefulSet
      metadata:
        name: "{{ ansible_operator_meta.name }}"
        namespace: "{{ ansible_operator_meta.namespace }}"
        labels: {made-by: "{{ own.resources[0].metadata.labels.version | loud | acme.tools.twice }}"}
      spec:
        selector: {matchLabels: {app: db}}
        template:
          metadata: {labels: {app: db}}
          spec: {containers: [{name: db, image: db, volumeMounts: [{name: data, mountPath: /data}]}]}
        volumeClaimTemplates:
          - metadata: {name: data}
            spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
- block:
    - kubernetes.core.k8s_info:
        kind: Pod
        namespace: "{{ ansible_operator_meta.namespace }}"
        name: "{{ ansible_operator_meta.name }}-0"
      register: db
      until: db.resources[0].status.containerStatuses[0].ready | default(false)
      delay: 1
      retries: 30
    - kubernetes.core.k8s_exec:
        namespace: "{{ ansible_operator_meta.namespace }}"
        pod: "{{ ansible_operator_meta.name }}-0"
        command: sh -c "pending-migrations | wc -l"
      register: migration
      failed_when: migration.rc != 0 or migration.stdout | trim != "0"
