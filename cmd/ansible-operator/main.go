// Command ansible-operator runs Ansible roles and playbooks as a Kubernetes operator.
package main

import "github.com/opwright/opwright/internal/runtime/ansible"

func main() { ansible.Runtime().Main() }
