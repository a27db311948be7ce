{rbac: {create: true, clusterWide: true}, metrics: {enabled: true}}
