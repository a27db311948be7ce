// Package manifest turns a chart's output into objects.
package manifest

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"sort"
	"strings"

	release "helm.sh/helm/v4/pkg/release/v1"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"
)

const sourceComment = "# Source: "

// Document is one YAML document of a release.
type Document struct {
	// Source is the template that it came from.
	Source string
	Text   string
	// Hook is nil for an ordinary document.
	Hook *release.Hook
	// Content is the text, parsed.
	Content map[string]any
}

// Output is what a chart rendered, in the order of installation.
type Output struct {
	Documents []*Document
	Notes     string
}

// FromFiles sorts the rendered files of a chart as Helm does.
func FromFiles(chart string, files map[string]string) (*Output, error) {
	output := &Output{Notes: files[path.Join(chart, "templates", "NOTES.txt")]}
	maps.DeleteFunc(files, func(name, _ string) bool { return strings.HasSuffix(name, "NOTES.txt") })
	hooks, manifests, err := releaseutil.SortManifests(files, nil, releaseutil.InstallOrder)
	if err != nil {
		return nil, err
	}
	for _, m := range manifests {
		// Helm ends each document of a manifest with a newline of its own, which decides how a final block scalar ends.
		output.Documents = append(output.Documents, &Document{Source: m.Name, Text: m.Content + "\n"})
	}
	return output, output.parse(hooks)
}

// FromRelease reads what a stored release holds.
func FromRelease(stored *release.Release) (*Output, error) {
	output := &Output{Notes: stored.Info.Notes}
	for _, text := range Split(stored.Manifest) {
		document := &Document{Text: text}
		if comment, rest, _ := strings.Cut(text, "\n"); strings.HasPrefix(comment, sourceComment) {
			document.Source, document.Text = strings.TrimPrefix(comment, sourceComment), rest
		}
		output.Documents = append(output.Documents, document)
	}
	return output, output.parse(stored.Hooks)
}

// FromObjects presents live objects as if a chart had rendered them.
func FromObjects(objects []*unstructured.Unstructured) *Output {
	output := &Output{}
	for _, object := range objects {
		output.Documents = append(output.Documents, &Document{Content: object.Object})
	}
	return output
}

// Split cuts YAML into its documents.
func Split(text string) []string {
	pieces := releaseutil.SplitManifests(text)
	names := slices.Collect(maps.Keys(pieces))
	sort.Sort(releaseutil.BySplitManifestsOrder(names))
	for i, name := range names {
		names[i] = pieces[name]
	}
	return names
}

func (o *Output) parse(hooks []*release.Hook) error {
	for _, hook := range hooks {
		o.Documents = append(o.Documents, &Document{Source: hook.Path, Text: hook.Manifest, Hook: hook})
	}
	for _, document := range o.Documents {
		if err := document.Parse(); err != nil {
			return err
		}
	}
	return nil
}

// Parse reads the document's text.
func (d *Document) Parse() error {
	// Helm reads a hook line by line, so its last line ends like the others.
	text, err := yaml.YAMLToJSON([]byte(strings.TrimSuffix(d.Text, "\n") + "\n"))
	if err == nil {
		err = json.Unmarshal(text, &d.Content)
	}
	if err != nil {
		return fmt.Errorf("%s does not render valid YAML: %w", d.Source, err)
	}
	return nil
}

// Objects returns the document's object, or the items of a list. They share its memory.
func (d *Document) Objects() []*unstructured.Unstructured { return flatten(nil, d.Content) }

func flatten(objects []*unstructured.Unstructured, content map[string]any) []*unstructured.Unstructured {
	object := &unstructured.Unstructured{Object: content}
	if items, hasItems := content["items"]; hasItems && strings.HasSuffix(object.GetKind(), "List") {
		list, _ := items.([]any)
		for _, item := range list {
			content, _ := item.(map[string]any)
			// The items of a typed list, such as ConfigMapList, may leave their kind to the list.
			if len(content) > 0 && content["kind"] == nil && content["apiVersion"] == nil {
				content["apiVersion"], content["kind"] = object.GetAPIVersion(), strings.TrimSuffix(object.GetKind(), "List")
			}
			objects = flatten(objects, content)
		}
		return objects
	}
	if len(content) == 0 {
		return objects
	}
	return append(objects, object)
}

// Rewrite brings the text in line with objects that were changed.
func (d *Document) Rewrite() error {
	text, err := yaml.Marshal(d.Content)
	d.Text = string(text)
	return err
}

// Store puts the output into a release, in Helm's format.
func (o *Output) Store(into *release.Release) {
	var manifest strings.Builder
	into.Hooks = nil
	for _, d := range o.Documents {
		if d.Hook != nil {
			d.Hook.Manifest = d.Text
			into.Hooks = append(into.Hooks, d.Hook)
		} else {
			fmt.Fprintf(&manifest, "---\n%s%s\n%s", sourceComment, d.Source, d.Text)
		}
	}
	into.Manifest, into.Info.Notes = manifest.String(), o.Notes
}

// Hooks returns the hooks of one event, in the order in which they run.
func (o *Output) Hooks(event release.HookEvent) []*Document {
	var hooks []*Document
	for _, d := range o.Documents {
		if d.Hook != nil && slices.Contains(d.Hook.Events, event) {
			hooks = append(hooks, d)
		}
	}
	slices.SortStableFunc(hooks, func(a, b *Document) int {
		if a.Hook.Weight != b.Hook.Weight {
			return a.Hook.Weight - b.Hook.Weight
		}
		return strings.Compare(a.Hook.Name, b.Hook.Name)
	})
	return hooks
}
