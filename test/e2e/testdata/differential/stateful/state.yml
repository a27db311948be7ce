- hosts: localhost
  gather_facts: false
  tasks:
    - {debug: {msg: "{{ item | count_calls }}"}, loop: [a, b]}
    - debug: {msg: "{{ dir | count_calls }}"}
