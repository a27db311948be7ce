- hosts: localhost
  gather_facts: false
  vars: {owners: [{name: a, pets: [cat, dog]}]}
  tasks:
    - name: The task has forked for its lookup by the time that it loads the filter
      debug: {msg: "{{ item | community.counting.calls }}"}
      with_indexed_items: [a]
    - {name: A widely used namespace is as foreign as any, debug: {msg: "{{ dir | community.counting.calls }}"}}
    - debug: {msg: "{{ dir | community.counting.calls }}"}
    - {name: This lookup of Ansible's changes its input, debug: {msg: "{{ query('subelements', owners, 'pets') }}"}}
    - debug: {var: owners}

    - include_role: {name: stateful}
    - {debug: {msg: "{{ item | count_calls }}"}, loop: [a, b]}
    - debug: {msg: "{{ dir | count_calls }}"}
    - debug: {msg: "{{ dir | leave_traces }}"}
    - debug: {msg: "{{ dir | has_seed }} {{ lookup('env', 'TRACE') }}"}
    - {name: Any filter imports those of the role, debug: {msg: "{{ dir | length > 0 }} {{ lookup('env', 'IMPORTS') }}"}}
    - {name: What an import did is gone, debug: {msg: "[{{ lookup('env', 'IMPORTS') }}]"}}
    - {debug: {msg: "{{ item is first_call }}"}, loop: [a, b]}
    - debug: {msg: "{{ dir is first_call }}"}
    - debug: {msg: "{{ lookup('looked') }}"}
    - debug: {msg: "{{ lookup('looked') }}"}
    # The first item is done before the plugin is used, and must not be done twice.
    - shell: "echo {{ item if item == 'a' else lookup('looked') }} >> {{ dir }}/lines"
      loop: [a, b, c]
    - debug: {msg: "{{ lookup('file', dir + '/lines') }}"}
    - {name: A module inherits the environment and the umask, shell: "echo {{ dir | leave_traces }} $TRACE; umask"}
    - {name: A module sees no patch, ping: {data: "{{ dir | patch_libraries }}"}}

    - add_host: {name: right, ansible_connection: local}
    - include_role: {name: resident}
    - debug: {msg: "{{ hostvars.right.inventory_hostname }} {{ lookup('env', 'ASKED') }}"}
    - debug: {msg: "[{{ lookup('env', 'ASKED') }}]"}
    - include_tasks: tally.yml

    - include_role: {name: patched_utils}
    - slurp: {src: "{{ dir }}/lines"}
