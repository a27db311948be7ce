apiVersion: demo.opwright.io/v1
kind: Greeter
metadata:
  name: sample
spec:
  greeting: hello
