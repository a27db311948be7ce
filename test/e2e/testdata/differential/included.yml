- name: Included for {{ outer }}
  set_fact: {gathered: "{{ gathered | default([]) + [outer] }}"}
  when: outer != 'skipped'
