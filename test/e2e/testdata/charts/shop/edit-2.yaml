ports: [{name: tcp, port: 80}, {name: udp, port: 443, protocol: UDP}]
