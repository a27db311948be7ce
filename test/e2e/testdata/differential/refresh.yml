- copy: {content: '{"turn": "{{ item }}"}', dest: "{{ dir }}/own.fact"}
- setup: {fact_path: "{{ dir }}", gather_subset: min}
  environment: {TURN: "{{ item }}"}
- debug: {msg: "{{ ansible_local }} {{ ansible_env.TURN }} {{ ansible_facts.env.TURN }}"}
