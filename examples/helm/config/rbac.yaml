apiVersion: v1
kind: ServiceAccount
metadata:
  name: operator
  namespace: default
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: greeter-operator
rules:
  - apiGroups: [demo.opwright.io]
    resources: [greeters]
    verbs: [get, list, watch, update]
  - apiGroups: [demo.opwright.io]
    resources: [greeters/status, greeters/finalizers]
    verbs: [update]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets, configmaps]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: greeter-operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: greeter-operator}
subjects:
  - {kind: ServiceAccount, name: operator, namespace: default}
