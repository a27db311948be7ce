package ansible

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/opwright/opwright/internal/fsutil"
)

func inProject(t *testing.T, files map[string]string) {
	t.Chdir(t.TempDir())
	for path, text := range files {
		if err := fsutil.Write(".", fsutil.Tree{path: []byte(text + "\n")}); err != nil {
			t.Fatal(err)
		}
	}
}

func TestSourcesAreAllThatAPlaybookLeadsTo(t *testing.T) {
	inProject(t, map[string]string{
		"ansible.cfg": "[defaults]\n# roles_path = no\nroles_path: shared:/opt/ansible/more ; no\n[galaxy]\nroles_path = no",
		"site.yml": `
- import_playbook: plays/other.yml
- vars_files: [[absent.yml, settings.yml]]
  roles: [{role: app}, absent]
  tasks:
  - block: [{include_tasks: "steps/{{ state }}.yml"}]
    rescue: [{ansible.builtin.include_role: {name: "{{ version }}/deploy"}}, {include_role: {name: "{{ anything }}"}}]
  - kubernetes.core.k8s: {definition: "{{ lookup('template', playbook_dir + '/manifests/a.j2') }}"}`,
		"plays/other.yml":                `[{tasks: [{import_role: name=beside}, {include_role: {name: acme.tools.packed}}]}]`,
		"plays/roles/beside/tasks/x.yml": `[{template: {src: "{{ role_path }}/../../../top.j2"}}]`,
		"roles/app/meta/main.yml":        `dependencies: [base, {role: last}]`,
		"shared/base/meta/main.yml":      `dependencies: [app]`,
		"more/last/tasks/main.yml":       "",
		"roles/v1/deploy/tasks/main.yml": "",
		"roles/unused/tasks/main.yml":    "",
		"steps/present.yml":              `[{include_vars: {file: deep.yml}}]`,
		"vars/deep.yml":                  "",
		"settings.yml":                   "",
		"manifests/a.j2":                 "",
		"top.j2":                         "",
		"unused.yml":                     "",

		"collections/ansible_collections/acme/tools/roles/packed/meta/main.yml": "",
	})
	s := NewSources(ReadConfig(ConfigFile).Search())
	s.AddPlaybook("site.yml")
	for got, want := range map[string]string{
		fmt.Sprint(sets.List(s.Playbooks)): "[plays/other.yml site.yml]",
		fmt.Sprint(sets.List(s.Roles)): "[collections/ansible_collections/acme/tools/roles/packed more/last plays/roles/beside " +
			"roles/app roles/v1/deploy shared/base]",
		fmt.Sprint(sets.List(s.Files)): "[manifests/a.j2 more/last/tasks/main.yml plays/roles/beside/tasks/x.yml " +
			"roles/v1/deploy/tasks/main.yml settings.yml steps/present.yml top.j2 vars/deep.yml]",
		fmt.Sprint(s.Collections):  "map[acme.tools:plays/other.yml kubernetes.core:site.yml]",
		fmt.Sprint(s.MissingRoles): "map[absent:site.yml]",
	} {
		if got != want {
			t.Errorf("got %s\nwant %s", got, want)
		}
	}
}

func TestRequirementsKnowTheirCollections(t *testing.T) {
	installed := Collection{Name: "acme.tools", Version: "1.2.0", Repository: "https://git.example.com/tools"}
	for entry, want := range map[string]string{
		`acme.tools`:                               "true true true",
		`{name: acme.tools, version: "==1.2.0"}`:   "true true true",
		`{name: acme.tools, version: ">=1,<1.2"}`:  "true false true",
		`{name: acme.tools, version: "!=1.2.0"}`:   "true false true",
		`acme.other`:                               "false true true",
		`git+https://git.example.com/tools,v1.2.0`: "true true true",

		`https://example.com/acme-tools-1.3.0.tar.gz`:                           "true false true",
		`{name: "https://git.example.com/tools.git", type: git, version: main}`: "true true false",
	} {
		inProject(t, map[string]string{"requirements.yml": "collections:\n- " + entry})
		all, err := ReadRequirements()
		if err != nil {
			t.Fatal(err)
		}
		allows, isKnown := all.Collections[0].Allows(installed)
		if got := fmt.Sprint(all.Collections[0].Names(installed), allows, isKnown); got != want {
			t.Errorf("%s: names, allows and is known are %s, not %s", entry, got, want)
		}
	}
}
