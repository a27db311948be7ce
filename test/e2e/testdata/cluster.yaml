# The most that Operator SDK's users grant: no patch on the resource or on events.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: operator
rules:
  - {apiGroups: ["*"], resources: [webs, sites], verbs: [get, list, watch, update]}
  - {apiGroups: ["*"], resources: [webs/status, webs/finalizers, sites/status, sites/finalizers], verbs: [update]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
  - apiGroups: ["*"]
    resources: [secrets, configmaps, services, serviceaccounts, persistentvolumeclaims, pods, jobs, deployments, statefulsets, priorityclasses, gadgets]
    verbs: [get, list, watch, create, update, patch, delete]
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get, create]}
---
# What the Ansible tests' own tasks need beyond that.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tasks
rules:
  - {apiGroups: ["*"], resources: [webs, webs/status, deployments/scale], verbs: [get, update, patch, delete]}
  - {apiGroups: [""], resources: [events], verbs: [get, patch]}
  - {apiGroups: [""], resources: [configmaps], verbs: [deletecollection]}
  - {apiGroups: [""], resources: [pods/exec, pods/log], verbs: [get, create]}
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [patch]}
