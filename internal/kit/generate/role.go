package generate

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/opwright/opwright/internal/kit/ansible"
	"github.com/opwright/opwright/internal/kit/project"
)

var (
	// In tasks, a kind may stand at any depth, in a flow map or as an argument of a lookup.
	taskKind    = regexp.MustCompile(`\bkind[:=] ?["']?([A-Z]\w+)`)
	taskVersion = regexp.MustCompile(`\bapi_?[vV]ersion[:=] ?["']?([a-z0-9-]+\.[a-z0-9.-]+)/v`)
)

// moduleNeeds has what modules use beyond the kinds that they name.
var moduleNeeds = []struct{ module, group, plural, verbs string }{
	{"k8s_exec", "", "pods", "get"}, {"k8s_exec", "", "pods/exec", "get create"},
	{"k8s_cp", "", "pods", "get"}, {"k8s_cp", "", "pods/exec", "get create"},
	{"k8s_log", "", "pods/log", "get"}, {"k8s_event", "", "events", "get create patch"},
	{"k8s_scale", "apps", "deployments/scale", "get patch"}, {"k8s_scale", "apps", "statefulsets/scale", "get patch"},
}

func implyFromRole(content project.Content, kind string) (found implied, err error) {
	found = implied{spec: anyObject(), needs: needs{}}
	sources := ansible.NewSources(ansible.ReadConfig(ansible.ConfigFile).Search())
	// A playbook's role is by custom the one named after the kind.
	role := sources.AddRole(cmp.Or(content.Role, strings.ToLower(kind)))
	content.AddTo(sources)
	for _, name := range slices.Sorted(maps.Keys(sources.MissingRoles)) {
		fmt.Fprintf(os.Stderr, "Warning: %s names the role %s, which is not in the project, so the rules for %s do not cover it. "+
			"Put it into roles/ or collections/, and run `opwright generate manifests`.\n", sources.MissingRoles[name], name, kind)
	}
	files := map[string]string{}
	for root := range sources.Roles.Union(sources.Playbooks).Union(sources.Files) {
		err = errors.Join(err, readTasks(root, files))
	}
	for _, text := range files {
		scanTasks(text, found.needs)
	}
	found.grants = grantsOfRoles(append(sets.List(sources.Roles), role), files)
	if role == "" || err != nil {
		return found, err
	}
	arguments, err := readArguments(role)
	found.spec = arguments.schema()
	return found, err
}

func readTasks(root string, into map[string]string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !ansible.IsYAML(path) && filepath.Ext(path) != ".j2" {
			return err
		}
		text, err := os.ReadFile(path)
		into[path] = string(text)
		return err
	})
}

func scanTasks(text string, into needs) {
	for _, match := range taskKind.FindAllStringSubmatchIndex(text, -1) {
		kind := text[match[2]:match[3]]
		const near = 120
		if group, builtIn := builtInGroups()[kind]; builtIn {
			into.addKind(schema.GroupKind{Group: group, Kind: kind}, nil, managing)
		} else if group := firstMatch(taskVersion, text[max(0, match[0]-near):min(len(text), match[1]+near)]); group != "" {
			into.addKind(schema.GroupKind{Group: group, Kind: kind}, nil, managing)
		}
	}
	for _, need := range moduleNeeds {
		if strings.Contains(text, need.module+":") {
			into.add(need.group, need.plural, strings.Fields(need.verbs)...)
		}
	}
}
