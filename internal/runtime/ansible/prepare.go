package ansible

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opwright/opwright/internal/runtime/ansible/proxy"
	"github.com/opwright/opwright/internal/runtime/ansible/worker"
)

const (
	controlPathVariable = "ANSIBLE_SSH_CONTROL_PATH_DIR"
	// A socket's path may have 103 bytes, of which Ansible and ssh add 28 to the folder's.
	maxSocketFolder = 75
	// Ansible takes relative paths from the playbook's folder, so the playbook that plays a role goes into the working directory.
	rolePlaybook = ".opwright-playbook.json"
)

// prepare writes all that a run reads into its folder, and points its temporary files there too.
func (r *run) prepare(folder, workingDir string, session *proxy.Session, extra extraVariables) (worker.Request, error) {
	var faults []error
	write := func(name string, text []byte) string {
		path := filepath.Join(folder, name)
		faults = append(faults, os.WriteFile(path, text, 0o600))
		return path
	}
	writeJSON := func(name string, value any) string {
		text, err := json.Marshal(value)
		faults = append(faults, err)
		// If Ansible cannot load JSON it tries YAML, where the marks on text mean nothing. YAML cannot start with a tab.
		return write(name, append([]byte{'\t'}, text...))
	}
	kubeconfig, temporary := write("kubeconfig", session.Kubeconfig()), filepath.Join(folder, "tmp")
	faults = append(faults, os.Mkdir(temporary, 0o700))
	request := worker.Request{Folder: folder, WorkingDir: workingDir, Environment: map[string]string{
		"KUBECONFIG": kubeconfig, "K8S_AUTH_KUBECONFIG": kubeconfig, "KUBECACHEDIR": temporary,
		"OPWRIGHT_METRICS_URL": session.MetricsURL(), "OPWRIGHT_TOKEN": session.Token,
		"TMPDIR": temporary, "ANSIBLE_LOCAL_TEMP": temporary,
	}}
	// Ansible reuses an SSH connection for the same host and user, whatever the key, so one run could ride on another's login.
	if sockets := filepath.Join(folder, "cp"); len(sockets) <= maxSocketFolder && os.Getenv(controlPathVariable) == "" {
		request.Environment[controlPathVariable] = sockets
	}
	inventory := os.Getenv("ANSIBLE_INVENTORY")
	if inventory == "" {
		// With no extension, Ansible would first try it as YAML.
		inventory = write("hosts.ini", localInventory(r.worker.Python, temporary))
	}
	if r.worker.HasUtil {
		request.Environment["OPWRIGHT_NETRC"] = write("netrc", []byte("machine localhost login run password "+session.Token+"\n"))
	}
	if len(extra.undeclared) > 0 {
		request.Environment["OPWRIGHT_UNDECLARED"] = writeJSON("undeclared.json", slices.Sorted(maps.Keys(extra.undeclared)))
	}
	playbook := r.content.playbook
	if role := r.content.role; role != "" {
		request.RolesFolder = filepath.Dir(role)
		playbook = filepath.Join(workingDir, rolePlaybook)
		text, err := json.Marshal([]any{map[string]any{
			"hosts": "localhost", "gather_facts": os.Getenv("ANSIBLE_GATHERING") != "explicit",
			"roles": []any{map[string]any{"name": filepath.Base(role)}},
		}})
		faults = append(faults, err, os.WriteFile(playbook, text, 0o600))
	}
	// Later extra variables win, so the spec cannot replace one that --ansible-args gives.
	request.Args = slices.Concat([]string{"-e", "@" + writeJSON("spec.json", extra.spec)}, r.args,
		[]string{"-i", absolute(inventory), "-e", "@" + writeJSON("variables.json", extra.fixed)})
	if verbosity := r.chooseVerbosity(); verbosity > 0 {
		request.Args = append(request.Args, "-"+strings.Repeat("v", verbosity))
	}
	request.Args = append(request.Args, playbook)
	return request, errors.Join(faults...)
}

// localInventory spells out the playbook's Python, since a template would be evaluated several times for each task.
func localInventory(python, temporary string) []byte {
	if environment := os.Getenv("VIRTUAL_ENV"); environment != "" {
		python = filepath.Join(environment, "bin", "python3")
	}
	return fmt.Appendf(nil, "localhost ansible_connection=local ansible_python_interpreter=%q ansible_remote_tmp=%[2]q ansible_async_dir=%[2]q\n", python, temporary)
}
