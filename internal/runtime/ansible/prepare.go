package ansible

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/opwright/opwright/internal/runtime/ansible/proxy"
	"github.com/opwright/opwright/internal/runtime/ansible/worker"
)

// prepare writes all that a run reads into its folder, and points everything that it writes there too.
func (r *run) prepare(folder string, session *proxy.Session, extra map[string]any) (worker.Request, error) {
	var faults []error
	write := func(name string, text []byte) string {
		path := filepath.Join(folder, name)
		faults = append(faults, os.WriteFile(path, text, 0o600))
		return path
	}
	writeJSON := func(name string, value any) string {
		text, err := json.Marshal(value)
		faults = append(faults, err)
		return write(name, text)
	}
	kubeconfig, temporary := write("kubeconfig", session.Kubeconfig()), filepath.Join(folder, "tmp")
	faults = append(faults, os.Mkdir(temporary, 0o700))
	request := worker.Request{Folder: folder, Proxy: session.URL(), Environment: map[string]string{
		"KUBECONFIG": kubeconfig, "K8S_AUTH_KUBECONFIG": kubeconfig, "KUBECACHEDIR": temporary,
		"OPWRIGHT_METRICS_URL": session.MetricsURL(), "OPWRIGHT_TOKEN": session.Token,
		"TMPDIR": temporary, "ANSIBLE_LOCAL_TEMP": temporary,
	}}
	inventory := os.Getenv("ANSIBLE_INVENTORY")
	if inventory == "" {
		// With no extension, Ansible would first try it as YAML.
		inventory = write("hosts.ini", localInventory(r.worker.Python, temporary))
	}
	if r.worker.Warm {
		request.Discovery = r.proxy.APIs(r.ctx)
	}
	if r.worker.HasUtil {
		request.Environment["NETRC"] = write("netrc", netrc(session.Token))
	}
	playbook := r.content.playbook
	if role := r.content.role; role != "" {
		request.RolesFolder = filepath.Dir(role)
		playbook = writeJSON("playbook.json", []any{map[string]any{
			"hosts": "localhost", "gather_facts": os.Getenv("ANSIBLE_GATHERING") != "explicit",
			"roles": []any{map[string]any{"name": filepath.Base(role)}},
		}})
	}
	request.Args = r.arguments(playbook, writeJSON("variables.json", extra), absolute(inventory))
	return request, errors.Join(faults...)
}

// localInventory spells out the playbook's Python, since a template would be evaluated several times for each task.
func localInventory(python, temporary string) []byte {
	if environment := os.Getenv("VIRTUAL_ENV"); environment != "" {
		python = filepath.Join(environment, "bin", "python3")
	}
	return fmt.Appendf(nil, "localhost ansible_connection=local ansible_python_interpreter=%q ansible_remote_tmp=%[2]q ansible_async_dir=%[2]q\n", python, temporary)
}

// netrc gives the credential to the real osdk_metric, which sends none by itself.
func netrc(token string) []byte {
	home, _ := os.UserHomeDir()
	own, _ := os.ReadFile(cmp.Or(os.Getenv("NETRC"), filepath.Join(home, ".netrc")))
	return []byte(strings.TrimSpace(string(own)) + "\nmachine localhost login run password " + token + "\n")
}
