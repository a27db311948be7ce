package bundle

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/opwright/opwright/internal/fsutil"
	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/objects"
	"github.com/opwright/opwright/internal/olm/base"
)

const createdAt = "createdAt"

// The shapes of the names that fileName gives.
var generatedName = regexp.MustCompile(`^.+(\.clusterserviceversion|_v\d\w*_[a-z0-9]+|\..+_[a-z0-9-]+)\.yaml$`)

func fileName(object *unstructured.Unstructured) string {
	gvk := object.GroupVersionKind()
	parts := []string{object.GetName(), gvk.Group, gvk.Version, strings.ToLower(gvk.Kind)}
	if plural, group, _ := strings.Cut(object.GetName(), "."); gvk.Kind == kube.CRDKind {
		parts = []string{group, plural}
	}
	return url.PathEscape(strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "_")) + ".yaml"
}

func (a *Assembled) csvFile() string { return strings.ToLower(a.options.Package) + base.Suffix }

// Stream is all manifests as one text, the CSV first.
func (a *Assembled) Stream() ([]byte, error) {
	all := []*unstructured.Unstructured{a.CSV}
	for _, object := range a.Others {
		all = append(all, object.Unstructured)
	}
	return objects.Stream(all)
}

func (a *Assembled) manifests() (fsutil.Tree, error) {
	named := map[string]*unstructured.Unstructured{a.csvFile(): a.CSV}
	for _, object := range a.Others {
		name := fileName(object.Unstructured)
		for n := 0; named[name] != nil; n++ {
			name = fmt.Sprintf("dup%d_%s", n, fileName(object.Unstructured))
		}
		named[name] = object.Unstructured
	}
	texts := map[string]*[]byte{}
	var encoding errgroup.Group
	for name, object := range named {
		text := new([]byte)
		texts[name] = text
		encoding.Go(func() (err error) { *text, err = yaml.Marshal(object.Object); return err })
	}
	err, tree := encoding.Wait(), fsutil.Tree{}
	for name, text := range texts {
		tree[name] = *text
	}
	return tree, err
}

// planManifests replaces the manifests in a folder. Files that a person named stay.
func (a *Assembled) planManifests(change fsutil.Change, folder string) error {
	if err := a.compareWithOld(filepath.Join(folder, a.csvFile())); err != nil {
		return err
	}
	tree, err := a.manifests()
	if err != nil {
		return err
	}
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		switch path := filepath.Join(folder, entry.Name()); {
		case tree[entry.Name()] != nil || entry.IsDir():
		case generatedName.MatchString(entry.Name()):
			change[path] = nil
			a.options.Warn("%s goes, because the input no longer has its object", path)
		default:
			a.options.Warn("%s stays, although it does not come from the input", path)
		}
	}
	return change.Add(folder, tree)
}

// compareWithOld keeps the time at which this version was first made, and refuses to replace an operator with nothing.
func (a *Assembled) compareWithOld(path string) error {
	old, _ := objects.ReadFile(path)
	if len(old) != 1 {
		return nil
	}
	runs := func(csv *unstructured.Unstructured) bool {
		deployments, _, _ := unstructured.NestedFieldNoCopy(csv.Object, "spec", "install", "spec", "deployments")
		list, _ := deployments.([]any)
		return len(list) > 0
	}
	if runs(old[0].Unstructured) && !runs(a.CSV) {
		return errors.New("the input has no Deployment, but " + path + " has: check the input, or delete that file if this is meant")
	}
	if when := old[0].GetAnnotations()[createdAt]; when != "" && a.CSV.GetAnnotations()[createdAt] == "" && old[0].GetName() == a.CSV.GetName() {
		return unstructured.SetNestedField(a.CSV.Object, when, "metadata", "annotations", createdAt)
	}
	return nil
}

// PlanBundle writes the manifests and the scorecard's configuration into a bundle's folder.
func (a *Assembled) PlanBundle(change fsutil.Change, folder string) (err error) {
	if a.Scorecard != nil {
		change[filepath.Join(folder, ScorecardConfig)], err = yaml.Marshal(a.Scorecard.Object)
	}
	return errors.Join(err, a.planManifests(change, filepath.Join(folder, "manifests")))
}
