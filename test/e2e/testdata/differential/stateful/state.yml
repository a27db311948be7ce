- hosts: localhost
  gather_facts: false
  tasks:
    - {debug: {msg: "{{ item | count_calls }}"}, loop: [a, b]}
    - debug: {msg: "{{ dir | count_calls }}"}
    - debug: {msg: "{{ dir | leave_traces }}"}
    - debug: {msg: "{{ dir | has_seed }} {{ lookup('env', 'TRACE') }}"}
    - debug: {msg: "{{ lookup('looked') }}"}
    - debug: {msg: "{{ lookup('looked') }}"}
    # The first item is done before the plugin is used, and must not be done twice.
    - shell: "echo {{ item if item == 'a' else item | count_calls }} >> {{ dir }}/lines"
      loop: [a, b, c]
    - debug: {msg: "{{ lookup('file', dir + '/lines') }}"}
