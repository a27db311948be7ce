---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: shared, namespace: built}
rules: [{apiGroups: [""], resources: [pods], verbs: [list]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: shared, namespace: built}
roleRef: {kind: Role, name: shared}
subjects: [{kind: ServiceAccount, name: manager, namespace: built}, {kind: Group, name: support}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: outside, namespace: built}
roleRef: {kind: ClusterRole, name: view}
subjects: [{kind: ServiceAccount, name: manager, namespace: built}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: outside}
roleRef: {kind: ClusterRole, name: view}
subjects: [{kind: ServiceAccount, name: manager, namespace: built}]
---
{apiVersion: v1, kind: Service, metadata: {name: hooks}, spec: {selector: {app: shop}, ports: [{port: 443, targetPort: 9443}]}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: hooks}
webhooks:
- name: carts.example.com
  clientConfig: {service: {name: hooks, namespace: built, path: /validate}}
  namespaceSelector: {matchLabels: {a: b}}
  matchConditions: [{name: all, expression: "true"}]
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: bags.shop.example.com}
spec:
  group: shop.example.com
  scope: Namespaced
  names: {kind: Bag, plural: bags}
  conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {name: hooks, namespace: built}}}}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
---
{apiVersion: shop.example.com/v9, kind: Cart, metadata: {name: later}}
---
{apiVersion: batch/v1, kind: CronJob, metadata: {name: nightly}}
