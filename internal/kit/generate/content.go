package generate

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/kubebuilder/v4/pkg/model/resource"
	"sigs.k8s.io/yaml"

	"github.com/opwright/opwright/internal/format/watches"
	"github.com/opwright/opwright/internal/fsutil"
	"github.com/opwright/opwright/internal/kit/project"
)

const (
	// RoleFile has the operator's rules.
	RoleFile = "config/rbac/role.yaml"
	// CRDHeader starts a CRD that is generated.
	CRDHeader = "# Written by `opwright generate manifests`. Remove this line to edit the file by hand."
)

// CRDFile is where an API's CRD is.
func CRDFile(api resource.Resource) string {
	return filepath.Join("config/crd/bases", api.QualifiedGroup()+"_"+api.Plural+".yaml")
}

// Fence gives the lines of the role between which a kind's rules are generated.
func Fence(api resource.Resource) (begin, end string) {
	name := api.Kind + "." + api.QualifiedGroup()
	return "# BEGIN " + name + ", written by `opwright generate manifests`", "# END " + name
}

// implied is what a chart or a role says of one version of its API.
type implied struct {
	spec   object
	needs  needs
	grants *grants
}

// contentManifests touches only what is marked as generated, so it changes nothing in a project of Operator SDK's.
func contentManifests(p *project.Project, change fsutil.Change) error {
	apis, _ := p.GetResources()
	// A project with no PROJECT file has no API to generate for, and may call its watches file otherwise.
	if len(apis) == 0 && !fsutil.Exists(project.File) {
		return nil
	}
	entries, err := project.Watches()
	if err != nil {
		return err
	}
	for i, api := range apis {
		sameKind := func(other resource.Resource) bool {
			return other.Kind == api.Kind && other.QualifiedGroup() == api.QualifiedGroup()
		}
		if slices.ContainsFunc(apis[:i], sameKind) {
			continue
		}
		if !slices.ContainsFunc(entries, func(e watches.Entry[project.Content]) bool {
			return e.Kind == api.Kind && e.Group == api.QualifiedGroup()
		}) {
			fmt.Fprintf(os.Stderr, "PROJECT has the kind %s in %s, but watches.yaml does not: its CRD and rules stay as they are.\n", api.Kind, api.QualifiedGroup())
			continue
		}
		if !isMarked(api) {
			continue
		}
		var versions []any
		all, granted := needs{}, coverage{needs: needs{}}
		for _, version := range slices.DeleteFunc(slices.Clone(apis), func(other resource.Resource) bool { return !sameKind(other) }) {
			found, err := imply(p.Kind(), version, entries)
			if err != nil {
				return err
			}
			versions = append(versions, crdVersion(version, found.spec, len(versions) == 0))
			all.merge(found.needs)
			found.grants.cover(&granted)
		}
		all.merge(granted.needs)
		if isFenced(api) {
			fmt.Fprint(os.Stderr, granted.warning(api.Kind))
		}
		if err := errors.Join(planCRD(change, api, versions), planRules(change, api, all)); err != nil {
			return err
		}
	}
	return nil
}

func isMarked(api resource.Resource) bool {
	crd, _ := os.ReadFile(CRDFile(api))
	return bytes.Contains(crd, []byte(CRDHeader)) || isFenced(api)
}

func isFenced(api resource.Resource) bool {
	role, _ := os.ReadFile(RoleFile)
	begin, _ := Fence(api)
	return bytes.Contains(role, []byte(begin))
}

func imply(kind project.Kind, api resource.Resource, entries []watches.Entry[project.Content]) (found implied, err error) {
	gvk := schema.GroupVersionKind{Group: api.QualifiedGroup(), Version: api.Version, Kind: api.Kind}
	var entry watches.Entry[project.Content]
	if i := slices.IndexFunc(entries, func(e watches.Entry[project.Content]) bool { return e.GroupVersionKind == gvk }); i >= 0 {
		entry = entries[i]
	}
	found = implied{anyObject(), needs{}, newGrants()}
	if kind == project.Ansible {
		found, err = implyFromRole(entry.Settings, api.Kind)
	} else if entry.Settings.Chart != "" {
		found, err = implyFromChart(entry.Settings.Chart)
	}
	if err != nil {
		return found, err
	}
	if entry.ServiceAccount != "" {
		found.delegateTo(entry.ServiceAccount)
	}
	found.needs.addRuntime(kind, api)
	return found, nil
}

// delegateTo leaves the writes to an account in each resource's namespace. The operator still follows the objects itself.
func (found *implied) delegateTo(account string) {
	found.needs.keepOnly(reading)
	// Only a run reads a subresource, such as a pod's log, and a get of pods/exec would even start a command.
	maps.DeleteFunc(found.needs, func(t target, _ sets.Set[string]) bool { return strings.Contains(t.resource, "/") })
	found.needs.addTarget(target{resource: "serviceaccounts", name: account}, "impersonate")
	found.grants = newGrants()
}

// addRuntime adds what the operator does in its own name, whatever the chart or the role is.
func (n needs) addRuntime(kind project.Kind, api resource.Resource) {
	group := api.QualifiedGroup()
	n.add(group, api.Plural, "get", "list", "watch", "update")
	n.add(group, api.Plural+"/status", "update")
	n.add(group, api.Plural+"/finalizers", "update")
	if kind == project.Ansible {
		n.add(group, api.Plural+"/status", "get", "patch")
		return
	}
	n.add("", "secrets", "get", "list", "watch", "create", "update", "delete")
	n.add("", "events", "create")
}

func crdVersion(api resource.Resource, spec object, storage bool) object {
	return object{
		"name": api.Version, "served": true, "storage": storage, "subresources": object{"status": object{}},
		"additionalPrinterColumns": []object{
			{"name": "Ready", "type": "string", "jsonPath": `.status.conditions[?(@.type=="Ready")].status`},
			{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
		},
		"schema": object{"openAPIV3Schema": object{"type": "object", "description": api.Kind + " is kept as its spec says.", "properties": object{
			"apiVersion": object{"type": "string"}, "kind": object{"type": "string"}, "metadata": object{"type": "object"},
			"spec": spec, "status": anyObject(),
		}}},
	}
}

func planCRD(change fsutil.Change, api resource.Resource, versions []any) error {
	if old, _ := os.ReadFile(CRDFile(api)); !bytes.Contains(old, []byte(CRDHeader)) {
		return nil
	}
	scope := "Namespaced"
	if api.HasAPI() && !api.API.Namespaced {
		scope = "Cluster"
	}
	text, err := yaml.Marshal(object{
		"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
		"metadata": object{"name": api.Plural + "." + api.QualifiedGroup()},
		"spec": object{
			"group": api.QualifiedGroup(), "scope": scope, "versions": versions,
			"names": object{"kind": api.Kind, "listKind": api.Kind + "List", "plural": api.Plural, "singular": strings.ToLower(api.Kind)},
		},
	})
	change[CRDFile(api)] = append([]byte(CRDHeader+"\n"), text...)
	return err
}

func planRules(change fsutil.Change, api resource.Resource, all needs) error {
	role, planned := change[RoleFile]
	if !planned {
		role, _ = os.ReadFile(RoleFile)
	}
	begin, end := Fence(api)
	before, rest, fenced := strings.Cut(string(role), begin)
	if !fenced {
		return nil
	}
	_, after, closed := strings.Cut(rest, end)
	if !closed {
		return fmt.Errorf("%s has lost the line %q: put it back after the generated rules", RoleFile, end)
	}
	rules, err := yaml.Marshal(all.rules())
	if err != nil {
		return err
	}
	newline, indent := "\n", before[strings.LastIndexByte(before, '\n')+1:]
	if strings.HasPrefix(rest, "\r") {
		newline = "\r\n"
	}
	change[RoleFile] = []byte(before + strings.ReplaceAll(begin+"\n"+string(rules), "\n", newline+indent) + end + after)
	return nil
}
