apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  name: store.v1.10.0
  annotations:
    alm-examples: |
      [{"apiVersion": "bundled.opwright.io/v1", "kind": "Backup", "metadata": {"name": "db"}, "spec": {}},
       {"apiVersion": "bundled.opwright.io/v1", "kind": "Store", "metadata": {"name": "db"}, "spec": {}}]
spec:
  version: 1.10.0
  install:
    strategy: deployment
    spec:
      permissions:
        - serviceAccountName: store
          rules: [{apiGroups: ["", apps, bundled.opwright.io], resources: ["*"], verbs: ["*"]}]
      deployments:
        - name: store
          spec:
            template:
              metadata: {labels: {version: ten}}
              spec:
                serviceAccountName: store
                containers:
                  - {name: kube-rbac-proxy, image: proxy, args: ["--secure-listen-address=:8443"]}
                  - name: store
                    image: store
                    args: ["--watches-file=./$(WATCHES_FILE)"]
                    env:
                      - {name: WATCHES_FILE, value: watches-k8s.yaml}
                      - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
                      - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
