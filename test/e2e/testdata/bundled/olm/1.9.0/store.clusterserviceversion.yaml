apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata: {name: store.v1.9.0}
spec: {version: 1.9.0, install: {strategy: deployment, spec: {deployments: [{name: outdated}]}}}
