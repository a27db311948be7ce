rbac:
  create: false
  clusterWide: false
  rules: []
  selectors: []
metrics:
  enabled: false
  resources: [nodes/metrics]
watched: []
viewer: view
