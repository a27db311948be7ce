// Package sequence is all the steps from a project's sources to its bundle.
package sequence

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/internal/fsutil"
	"github.com/opwright/opwright/internal/kit/generate"
	"github.com/opwright/opwright/internal/kit/project"
	"github.com/opwright/opwright/internal/kube/objects"
	"github.com/opwright/opwright/internal/olm/base"
	"github.com/opwright/opwright/internal/olm/bundle"
	"github.com/opwright/opwright/internal/olm/validate"
)

// The image that a scaffold's Deployment has until someone sets it.
const placeholder = "controller"

// Options are the flags of `opwright bundle build`.
type Options struct {
	bundle.Options
	Metadata      bundle.Metadata
	Image, Output string
	// Check makes a stale source an error, where it would be refreshed.
	Check bool
}

// Plan refreshes the sources, and returns the bundle that follows from them with what validation finds of it.
func Plan(p *project.Project, o Options) (fsutil.Change, validate.Findings, error) {
	built, err := o.build(p)
	if err != nil {
		return nil, nil, err
	}
	oldImage := o.takeDefaults()
	if _, container, err := generate.Manager(built); err == nil {
		if name, _, _ := strings.Cut(fmt.Sprint(container["image"]), ":"); o.Image != "" || name == placeholder {
			container["image"] = cmp.Or(o.Image, oldImage, fmt.Sprint(container["image"]))
		}
	}
	var all []objects.Object
	for _, object := range built {
		all = append(all, objects.Object{Unstructured: object, Where: o.Bases})
	}
	assembled, err := bundle.Assemble(all, o.Options)
	if err != nil {
		return nil, nil, err
	}
	change := fsutil.Change{}
	o.Metadata.Package, o.Metadata.Layout = o.Package, o.Layout
	if err := assembled.PlanBundle(change, o.Output); err != nil {
		return nil, nil, err
	} else if err := o.Metadata.Plan(change, o.Output, bundle.Dockerfile); err != nil {
		return nil, nil, err
	}
	tree, err := asItWillBe(change, o.Output)
	return change, validate.Files(tree, validate.Options{}), err
}

// build runs kustomize while the base is worked out, and again only if that has changed.
func (o *Options) build(p *project.Project) (built []*unstructured.Unstructured, err error) {
	// A project of Operator SDK's has its own pinned tools for this.
	if p.IsOurs() {
		if _, err := o.refresh(generate.PlanManifests(p)); err != nil {
			return nil, err
		}
	}
	var building sync.WaitGroup
	building.Go(func() { built, err = generate.Kustomize(o.Bases) })
	change, failure := base.Plan(p, base.Options{Package: o.Package, Input: o.Bases, Output: o.Bases, Warn: o.Warn})
	building.Wait()
	if changed, failure := o.refresh(change, failure); failure != nil {
		return nil, failure
	} else if changed {
		return generate.Kustomize(o.Bases)
	}
	return built, err
}

func (o *Options) refresh(change fsutil.Change, err error) (changed bool, _ error) {
	if err != nil || Fresh(change) == nil {
		return false, err
	} else if o.Check {
		return false, Fresh(change)
	}
	return true, change.Apply()
}

// Fresh fails if a change has anything to do.
func Fresh(change fsutil.Change) error {
	if stale := change.Differing(); len(stale) > 0 {
		return fmt.Errorf("these files are stale, so run `opwright bundle build` and commit them:\n  %s", strings.Join(stale, "\n  "))
	}
	return nil
}

// takeDefaults fills in from the existing bundle what no flag gave, and returns that bundle's image.
func (o *Options) takeDefaults() (image string) {
	text, _ := os.ReadFile(filepath.Join(o.Output, bundle.AnnotationsFile))
	annotations, _ := bundle.ParseAnnotations("", text)
	if o.Metadata.Channels == nil {
		o.Metadata.Channels = strings.Split(cmp.Or(annotations[bundle.ChannelsKey], "alpha"), ",")
		o.Metadata.DefaultChannel = cmp.Or(o.Metadata.DefaultChannel, annotations[bundle.DefaultChannelKey])
	}
	var csv v1alpha1.ClusterServiceVersion
	if old, _ := objects.ReadFile(filepath.Join(o.Output, "manifests", o.Package+base.Suffix)); len(old) != 1 || old[0].Into(&csv) != nil {
		return ""
	}
	o.Version = cmp.Or(o.Version, csv.Spec.Version.String())
	var pods []corev1.PodTemplateSpec
	for _, deployment := range csv.Spec.InstallStrategy.StrategySpec.DeploymentSpecs {
		pods = append(pods, deployment.Spec.Template)
	}
	if pod, container := generate.ManagerAmong(pods); pod >= 0 {
		image = pods[pod].Spec.Containers[container].Image
	}
	// The old version's image under a new version would be wrong in a way that nobody notices.
	if o.Version != csv.Spec.Version.String() {
		return ""
	}
	return image
}

func asItWillBe(change fsutil.Change, folder string) (fsutil.Tree, error) {
	tree, err := fsutil.Read(folder, bundle.Folders...)
	for path, text := range change {
		if name, _ := filepath.Rel(folder, path); err == nil && filepath.IsLocal(name) && name != bundle.Dockerfile {
			tree[name] = text
		}
	}
	maps.DeleteFunc(tree, func(_ string, text []byte) bool { return text == nil })
	return tree, err
}
