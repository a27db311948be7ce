name: main
users: [admin, bob]
tenants: [north, south]
host: one
extra: true
ratio: 1.5
blog: {enabled: true}
shop: {enabled: true}
