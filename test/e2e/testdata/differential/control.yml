- hosts: localhost
  gather_facts: false
  vars: {nested: {list: [1, 2, 3], map: {a: 1}}, indirect: "{{ nested.map }}"}
  handlers:
    - {name: Tell, debug: {msg: "told {{ gathered }}"}}
  tasks:
    - set_fact: {merged: "{{ indirect | combine(settings) }}", escaped: "{{ 'a.b' | regex_replace('(\\w)\\.', '\\1-') }}"}
    - debug: {var: merged}
    - {debug: {msg: "{{ item.key }} {{ ansible_loop.index }}"}, loop: "{{ settings | dict2items }}", loop_control: {extended: true}}
    - {debug: {msg: "{{ item }}"}, with_sequence: count=3, when: item != '2'}
    - {include_tasks: included.yml, loop: [one, skipped, two], loop_control: {loop_var: outer}}
    - {include_role: {name: inner}, vars: {size: "{{ item }}"}, loop: [2, 3]}
    - import_role: {name: inner}
    - name: A block's name and variables
      vars: {shadow: "block {{ nested.list | length }}"}
      block:
        - {debug: {msg: "{{ shadow }}"}, changed_when: true, notify: Tell}
        - fail: {msg: "{{ shadow }} failed"}
      rescue: [{debug: {msg: "{{ ansible_failed_task.action }} {{ ansible_failed_result.msg }}"}}]
      always: [{debug: {msg: always}}]
    - meta: flush_handlers
    - {debug: {msg: "{{ not_defined }}"}, ignore_errors: true}
    - {debug: {msg: "{{ 1 | no_such_filter }}"}, ignore_errors: true}
    - {assert: {that: [settings.port == 81], fail_msg: wrong}, ignore_errors: true}
    - {debug: {no_such_option: 1}, ignore_errors: true}
    - {debug: {msg: "{{ settings }}"}, no_log: true}
    - {debug: {msg: again}, register: tried, until: tried.attempts | default(0) > 1, retries: 3, delay: 0}
    - {set_fact: {delegated: "{{ inventory_hostname }}"}, delegate_to: localhost, run_once: true}

    - name: Templates that change a variable
      debug: {msg: "{{ vars['nested'].list.pop() }} {{ nested.map.pop('a') }} {{ hostvars.localhost.gathered.pop() }}"}
    - debug: {msg: "{{ nested }} {{ gathered }}"}

    - name: A template from a file gets copies
      debug: {msg: "{{ lookup('template', 'changing.j2') }} {{ nested }}"}
    - name: Keywords pass through copies of blocks
      ignore_errors: true
      environment: {OUTER: a}
      module_defaults: {debug: {msg: by default}}
      block:
        - {include_tasks: {file: keywords.yml, apply: {environment: {INNER: "{{ item }}"}}}, loop: [b, c]}
        - debug:

    - {name: Ansible's and Jinja's plugins, debug: {msg: "{{ 'a' | upper }} {{ lookup('items', [1]) }}"}}
    - {name: A role's plugins outrank them from then on, include_role: {name: shadowing}}

    - {name: A file of variables that changes, include_tasks: reread.yml, loop: [first, second]}
    - {command: echo later, async: 30, poll: 0, register: job}
    - {async_status: {jid: "{{ job.ansible_job_id }}"}, register: polled, until: polled is finished, retries: 100, delay: 1, no_log: true}
    - debug: {var: polled.stdout}
    - {command: sleep 30, timeout: 1, ignore_errors: true}
    - pause: {seconds: 1}
    - {add_host: {name: "{{ item }}", groups: added, ansible_connection: local}, loop: [left, right]}

- hosts: added
  gather_facts: false
  serial: 1
  tasks:
    - debug: {msg: "{{ inventory_hostname }} {{ hostvars.localhost.escaped }}"}
