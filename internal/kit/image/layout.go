package image

import (
	"encoding/pem"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"golang.org/x/crypto/x509roots/fallback/bundle"

	"github.com/opwright/opwright/internal/kit/ansible"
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
	project.Ansible: {project.Ansible, "ansible", ansible.Home, "/usr/local/bin/ansible-operator", 1001, 0},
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
	variables := map[string]string{"HOME": l.home, "USER_NAME": l.user, "USER_UID": fmt.Sprint(l.uid)}
	if l.kind == project.Ansible && variableOf(config, ansible.RolesVariable) == "" {
		variables[ansible.RolesVariable] = l.home + "/roles"
	}
	setVariables(config, variables)
}

func variableOf(config *v1.Config, name string) string {
	for _, variable := range config.Env {
		if value, found := strings.CutPrefix(variable, name+"="); found {
			return value
		}
	}
	return ""
}

func setVariables(config *v1.Config, variables map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		config.Env = slices.DeleteFunc(config.Env, func(v string) bool { return strings.HasPrefix(v, name+"=") })
		config.Env = append(config.Env, name+"="+variables[name])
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

// homeFolders are those that a runtime writes to.
func (l layout) homeFolders() oci.Tree {
	if l.kind == project.Go {
		return nil
	}
	// Group 0 may write, since OpenShift runs the image under any user of that group.
	files := oci.Tree{l.home: {Folder: true, Mode: 0o775, UID: l.uid}}
	if l.kind == project.Ansible {
		files[l.home+"/.ansible"], files[l.home+"/.ansible/tmp"] = files[l.home], files[l.home]
	}
	return files
}
