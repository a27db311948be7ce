package scaffold

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"
	"sigs.k8s.io/kubebuilder/v4/pkg/model/resource"

	"github.com/opwright/opwright/internal/fsutil"
	"github.com/opwright/opwright/internal/kit/ansible"
	"github.com/opwright/opwright/internal/kit/generate"
)

// roleSource is where a new API's role comes from.
type roleSource struct {
	generateRole, generatePlaybook bool
	from                           string

	tree fsutil.Tree
	// others are the roles beside it that it includes or depends on, by name.
	others map[string]fsutil.Tree
}

func (r *roleSource) bind(flags *pflag.FlagSet) {
	own := pflag.NewFlagSet("", pflag.ContinueOnError)
	own.BoolVar(&r.generateRole, "generate-role", false, "write a role to start from (the default, unless there is one or only a playbook is asked for)")
	own.BoolVar(&r.generatePlaybook, "generate-playbook", false, "write a playbook")
	own.StringVar(&r.from, "role", "", "folder of a role to copy into the project")
	offer(flags, own, "Ansible")
}

func (r *roleSource) fetch() (err error) {
	if r.from == "" {
		return nil
	}
	if !fsutil.Exists(filepath.Join(r.from, "tasks")) {
		return fmt.Errorf("--role %s is not a role: it has no tasks folder", r.from)
	}
	if r.tree, err = fsutil.Read(r.from, "."); err != nil {
		return err
	}
	from, err := filepath.Abs(r.from)
	if err != nil {
		return err
	}
	sources := ansible.NewSources(ansible.Search{Roles: []string{filepath.Dir(from)}})
	sources.AddRole(filepath.Base(from))
	r.others = map[string]fsutil.Tree{}
	parent := filepath.Dir(from) + string(filepath.Separator)
	needed := sources.Included.Clone()
	// A role may also reach into another by a path, as in ../common/templates/labels.j2.
	for file := range sources.Files {
		name, _, _ := strings.Cut(strings.TrimPrefix(file, parent), string(filepath.Separator))
		if folder := parent + name; !sources.Roles.Has(folder) && fsutil.Exists(filepath.Join(folder, "tasks")) && name != "" {
			needed.Insert(folder)
		}
	}
	for folder := range needed {
		name, isBeside := strings.CutPrefix(folder, parent)
		if !isBeside {
			continue
		}
		if r.others[name], err = fsutil.Read(folder, "."); err != nil {
			return err
		}
	}
	return nil
}

// copyTo also brings the roles that this one needs, except those that the project has.
func (r *roleSource) copyTo(folder string, force bool) error {
	for name, tree := range r.others {
		target := filepath.Join(ansible.RolesFolder, name)
		if target == folder && name != filepath.Base(r.from) {
			return fmt.Errorf("--role %s needs a role called %s, which would be its own name: give another --kind", r.from, name)
		} else if target == folder || fsutil.Exists(target) {
			continue
		}
		if err := fsutil.Write(target, tree); err != nil {
			return err
		}
	}
	return place(folder, r.from, r.tree, force)
}

// write returns the keys of the API's watch, and the text of its sample's spec.
func (r *roleSource) write(api *resource.Resource, force bool) (keys []string, spec string, err error) {
	name := strings.ToLower(api.Kind)
	folder, playbook := filepath.Join("roles", name), filepath.Join("playbooks", name+".yml")
	switch {
	case r.from != "":
		err = r.copyTo(folder, force)
	case r.generateRole && fsutil.Exists(folder) && !force:
		err = occupied(folder)
	case r.generateRole || !r.generatePlaybook && !fsutil.Exists(folder):
		spec, err = "greeting: hello\n", renderSet("role", folder, nil)
	}
	if err == nil && spec == "" {
		spec, err = generate.SampleSpec(folder)
	}
	if err != nil || !r.generatePlaybook {
		return []string{"  role: " + quoted(name)}, spec, err
	}
	if fsutil.Exists(playbook) && !force {
		return nil, "", occupied(playbook)
	}
	work := "tasks: []"
	if fsutil.Exists(folder) {
		work = "roles:\n    - " + quoted(name)
	}
	text := "- hosts: localhost\n  gather_facts: false\n  " + work + "\n"
	return []string{"  playbook: " + playbook}, spec, fsutil.Write(".", map[string][]byte{playbook: []byte(text)})
}
