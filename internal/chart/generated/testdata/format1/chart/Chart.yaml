apiVersion: v2
name: c
version: 1.0.0
dependencies:
  - {name: db, version: 1.0.0, alias: blog, condition: blog.enabled}
  - {name: db, version: 1.0.0, alias: shop, condition: shop.enabled}
