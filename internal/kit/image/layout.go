package image

import (
	"encoding/pem"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/crypto/x509roots/fallback/bundle"

	"github.com/opwright/opwright/internal/kit/project"
	"github.com/opwright/opwright/internal/oci"
)

// layout is where Operator SDK's image of one kind has things, which Deployments rely on.
type layout struct {
	kind             project.Kind
	user, home, path string
	uid, gid         int
}

var layouts = map[project.Kind]layout{
	project.Go:      {project.Go, "nonroot", "/", "/manager", 65532, 65532},
	project.Helm:    {project.Helm, "helm", "/opt/helm", "/usr/local/bin/helm-operator", 1001, 0},
	project.Ansible: {project.Ansible, "ansible", "/opt/ansible", "/usr/local/bin/ansible-operator", 1001, 0},
}

func (l layout) configure(config *v1.Config) {
	// Operator SDK's Ansible image has an init process, which stays in front.
	var init []string
	if len(config.Entrypoint) > 0 && path.Base(config.Entrypoint[0]) == "tini" {
		init = []string{config.Entrypoint[0], "--"}
	}
	config.User, config.WorkingDir, config.Cmd = fmt.Sprintf("%d:%d", l.uid, l.gid), l.home, nil
	config.Entrypoint = slices.Concat(init, []string{l.path})
	if l.kind == project.Go {
		return
	}
	config.Entrypoint = append(config.Entrypoint, "run", "--watches-file=./watches.yaml")
	variables := []string{"HOME=" + l.home, "USER_NAME=" + l.user, fmt.Sprint("USER_UID=", l.uid)}
	if l.kind == project.Ansible && !slices.ContainsFunc(config.Env, func(v string) bool { return strings.HasPrefix(v, "ANSIBLE_ROLES_PATH=") }) {
		variables = append(variables, "ANSIBLE_ROLES_PATH="+l.home+"/roles")
	}
	for _, variable := range variables {
		name, _, _ := strings.Cut(variable, "=")
		config.Env = append(slices.DeleteFunc(config.Env, func(v string) bool { return strings.HasPrefix(v, name+"=") }), variable)
	}
}

// system is all that a static program needs of a base.
func (l layout) system() oci.Tree {
	var roots []byte
	for root := range bundle.Roots() {
		// A file cannot say that a root is trusted only in part.
		if root.Constraint == nil {
			roots = append(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return oci.Tree{
		"/etc/ssl/certs/ca-certificates.crt": {Content: roots, Mode: 0o644},
		"/etc/passwd":                        {Content: fmt.Appendf(nil, "%s:x:%d:%d::%s:/sbin/nologin\n", l.user, l.uid, l.gid, l.home), Mode: 0o644},
		"/tmp":                               {Folder: true, Mode: 0o1777},
	}
}

// content is the project's own files.
func (l layout) content(bare bool) (oci.Tree, error) {
	if l.kind == project.Go {
		return nil, nil
	}
	// Group 0 may write, since OpenShift runs the image under any user of that group.
	files := oci.Tree{l.home: {Folder: true, Mode: 0o775, UID: l.uid}}
	if l.kind == project.Ansible {
		files[l.home+"/.ansible"], files[l.home+"/.ansible/tmp"] = files[l.home], files[l.home]
	}
	if bare {
		return files, nil
	}
	entries, err := project.Watches()
	if err != nil {
		return nil, err
	}
	sources, _ := filepath.Glob("watches*.yaml")
	sources = append(sources, "helm-charts", "roles", "playbooks")
	for _, entry := range entries {
		for _, source := range []string{entry.Settings.Chart, entry.Settings.Playbook, project.RoleFolder(entry.Settings.Role)} {
			if source = strings.TrimPrefix(source, l.home+"/"); source == "" || filepath.IsAbs(source) {
				continue
			}
			if _, err := os.Stat(source); err != nil || !filepath.IsLocal(source) {
				return nil, fmt.Errorf("watches.yaml names %s, which is not in the project: move it there", source)
			}
			sources = append(sources, source)
		}
	}
	for _, source := range sources {
		if err := files.Add(".", source, path.Join(l.home, source)); err != nil {
			return nil, err
		}
	}
	if l.kind == project.Ansible {
		err = files.Add(".", "collections", l.home+"/.ansible/collections")
	}
	return files, err
}
