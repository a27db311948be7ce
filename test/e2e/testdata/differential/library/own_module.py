#!/usr/bin/python
import sys

from ansible.module_utils.basic import AnsibleModule

module = AnsibleModule(argument_spec={"text": {}})
module.exit_json(text=module.params["text"].upper(), has_own_process="ansible.cli" not in sys.modules)
