// Package base keeps a project's hand-written ClusterServiceVersion in step with its APIs.
package base

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/yaml"

	"github.com/opwright/opwright/internal/fsutil"
	"github.com/opwright/opwright/internal/kit/project"
	"github.com/opwright/opwright/internal/olm/descriptors"
)

const (
	// Folder has the kustomization that a bundle is made from.
	Folder = "config/manifests"
	// Kind is that of a base.
	Kind = "ClusterServiceVersion"
	// Suffix ends the name of a CSV's file.
	Suffix = ".clusterserviceversion.yaml"
)

type object = map[string]any

// Path is where a kustomization's folder has a package's base.
func Path(folder, name string) string { return filepath.Join(folder, "bases", name+Suffix) }

// Options are the flags of `generate kustomize manifests`.
type Options struct {
	Package, Input, Output, APIs string
	// Ask, if set, gets the answer to a question about the operator.
	Ask  func(question string) (string, error)
	Warn func(format string, args ...any)
}

// Plan returns the base as it should be, and a kustomization for it if there is none.
func Plan(p *project.Project, o Options) (fsutil.Change, error) {
	path := Path(o.Input, o.Package)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		text, err = yaml.Marshal(New(o.Package))
	}
	if err != nil {
		return nil, err
	}
	d, err := parse(path, text)
	if err != nil {
		return nil, err
	}
	if err := refreshOwned(d, p, o); err != nil {
		return nil, err
	}
	if o.Ask != nil {
		if err := interview(d, o.Ask); err != nil {
			return nil, err
		}
	}
	change := fsutil.Change{Path(o.Output, o.Package): d.bytes()}
	if found, err := fsutil.Read(o.Output, konfig.RecognizedKustomizationFileNames()...); err == nil && len(found) == 0 {
		change[filepath.Join(o.Output, "kustomization.yaml")] = kustomization(o)
	}
	return change, nil
}

// New is a base that says only what is known, so that no placeholder gets published.
func New(name string) map[string]any {
	var modes []any
	for _, mode := range []string{"OwnNamespace", "SingleNamespace", "MultiNamespace", "AllNamespaces"} {
		modes = append(modes, object{"type": mode, "supported": mode == "AllNamespaces"})
	}
	title := descriptors.DisplayName(name)
	return object{
		"apiVersion": "operators.coreos.com/v1alpha1", "kind": Kind,
		"metadata": object{"name": name + ".v0.0.0", "namespace": "placeholder", "annotations": object{"alm-examples": "[]", "capabilities": "Basic Install"}},
		"spec": object{
			"apiservicedefinitions": object{}, "customresourcedefinitions": object{}, "displayName": title, "description": title + ", a Kubernetes operator.",
			"install": object{"spec": object{"deployments": nil}, "strategy": ""}, "installModes": modes,
			"keywords": []any{name}, "maturity": "alpha", "provider": object{"name": title}, "version": "0.0.0",
		},
	}
}

func kustomization(o Options) []byte {
	resources := []string{Path("", o.Package)}
	from, _ := filepath.Abs(o.Output)
	for _, folder := range []string{"config/default", "config/samples", "config/scorecard"} {
		to, _ := filepath.Abs(folder)
		if relative, err := filepath.Rel(from, to); err == nil && fsutil.Exists(folder) {
			resources = append(resources, relative)
		}
	}
	return Kustomization(resources...)
}

// Kustomization is one that only lists its resources.
func Kustomization(resources ...string) []byte {
	text, _ := yaml.Marshal(object{"resources": resources})
	return text
}

// interview keeps what the base has where an answer is empty.
func interview(d *document, ask func(string) (string, error)) error {
	text := func(answer string) any { return answer }
	provider := object{}
	if old, isMap := d.get("provider").(object); isMap {
		provider = old
	}
	for _, question := range []struct {
		key, text string
		value     func(string) any
	}{
		{"displayName", "Display name for the operator", text},
		{"description", "Description of the operator", text},
		{"provider", "Who provides it", func(answer string) any { provider["name"] = answer; return provider }},
		{"provider", "The provider's URL", func(answer string) any { provider["url"] = answer; return provider }},
		{"keywords", "Keywords, with commas between them", func(answer string) any { return splitList(answer) }},
		{"maintainers", "Maintainers, like name:email, name:email", maintainers},
	} {
		answer, err := ask(question.text)
		if err == nil && answer != "" {
			err = d.set(question.key, question.value(answer), nil)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", question.text, err)
		}
	}
	return nil
}

func splitList(answer string) (items []string) {
	for item := range strings.SplitSeq(answer, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

func maintainers(answer string) any {
	var all []object
	for _, item := range splitList(answer) {
		name, email, _ := strings.Cut(item, ":")
		all = append(all, object{"name": strings.TrimSpace(name), "email": strings.TrimSpace(email)})
	}
	return all
}
