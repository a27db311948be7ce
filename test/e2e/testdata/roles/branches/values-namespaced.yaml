{rbac: {create: true}, watched: [{service: {name: web}}]}
