"""Runs playbooks for ansible-operator, each in a fork of one process that has Ansible loaded."""
