ports: [{name: tcp, port: 80}]
