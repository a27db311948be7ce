apiVersion: v2
name: library
version: 1.0.0
dependencies:
  - {name: agent, version: 1.0.0, alias: probe, condition: probe.enabled}
