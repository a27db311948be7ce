apiVersion: v2
name: branches
version: 1.0.0
