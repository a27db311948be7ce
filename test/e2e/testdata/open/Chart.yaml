apiVersion: v2
name: open
version: 1.0.0
