apiVersion: v1
kind: ServiceAccount
metadata:
  name: operator
  namespace: default
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: publish-operator
  namespace: default
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: publish-operator
  namespace: default
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: publish-operator}
subjects:
  - {kind: ServiceAccount, name: operator, namespace: default}
