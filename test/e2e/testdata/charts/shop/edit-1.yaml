ports: [{name: tcp, port: 443}, {name: udp, port: 443, protocol: UDP}]
