apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata: {name: shop.v0.0.0}
spec:
  displayName: Shop
  minKubeVersion: 1.30.0
  installModes: [{type: OwnNamespace, supported: true}, {type: AllNamespaces, supported: true}]
  relatedImages: [{name: by-hand, image: example.com/by-hand:1}]
  customresourcedefinitions:
    owned:
    - {name: carts.shop.example.com, version: v1, kind: Cart, specDescriptors: [{path: size}]}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: carts.shop.example.com}
spec:
  group: shop.example.com
  scope: Namespaced
  names: {kind: Cart, plural: carts}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec: {type: object, properties: {size: {type: integer, maximum: 9}, note: {type: string}}}
---
{apiVersion: shop.example.com/v1, kind: Cart, metadata: {name: sample}, spec: {size: 1}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: manager, namespace: built}
spec:
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec:
      serviceAccountName: manager
      containers:
      - name: manager
        image: example.com/shop:1
        env: [{name: WATCH_NAMESPACE, value: built}, {name: RELATED_IMAGE_WEB_SERVER, value: example.com/web:1}]
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: manager, namespace: built}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: whole}
aggregationRule: {clusterRoleSelectors: [{matchLabels: {part: "yes"}}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: part, labels: {part: "yes"}}
rules: [{apiGroups: [shop.example.com], resources: [carts], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: whole}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: whole}
subjects: [{kind: ServiceAccount, name: manager, namespace: built}]
