apiVersion: v1
kind: Secret
metadata:
  name: sample
  labels:
    demo.opwright.io/publish: "true"
stringData:
  user: reader
  password: only-an-example
