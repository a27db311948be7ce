apiVersion: v1
kind: Namespace
metadata: {name: operators}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: webs.test.opwright.io}
spec:
  group: test.opwright.io
  scope: Namespaced
  names: {kind: Web, plural: webs}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: operator}
rules:
  - {apiGroups: ["*"], resources: [webs], verbs: [get, list, watch, update]}
  - {apiGroups: ["*"], resources: [webs/status, webs/finalizers], verbs: [update]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch, create, update, delete]}
  - apiGroups: ["*"]
    resources: [secrets, configmaps, services, serviceaccounts, jobs, deployments, priorityclasses]
    verbs: [get, list, watch, create, update, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: operator}
roleRef: {kind: ClusterRole, name: operator}
subjects: [{kind: Group, name: "system:serviceaccounts:operators"}]
