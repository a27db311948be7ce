ports: [{name: tcp, port: 443}]
