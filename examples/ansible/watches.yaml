- version: v1
  kind: Secret
  role: publish
  selector:
    matchLabels:
      demo.opwright.io/publish: "true"
