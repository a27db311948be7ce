"""Replaces Ansible's own file in every module that is packed up from now on."""

import sys

print('{"ping": "from the role\'s module_utils"}')
sys.exit(0)
