- group: demo.opwright.io
  version: v1
  kind: Greeter
  chart: helm-charts/greeter
