package helm

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/opwright/opwright/internal/chart"
)

const crdPatience = 10 * time.Second

// installCRDs creates what the cluster lacks of crds/. Like Helm, it never changes or removes them.
func (r *run) installCRDs(g *rendering) error {
	served := func(apis []string) bool { return slices.ContainsFunc(apis, g.facts.APIVersions.Has) }
	crds, err := g.configured.CRDs(served)
	if err != nil || len(crds) == 0 {
		return err
	}
	// Many new resources miss the same CRDs. One creates them, and the others then find them served.
	r.creatingCRDs.Lock()
	defer r.creatingCRDs.Unlock()
	if g.facts, err = r.capabilities.get(freshEnough); err != nil {
		return err
	}
	var awaited []chart.CRD
	for _, crd := range slices.DeleteFunc(crds, func(crd chart.CRD) bool { return served(crd.APIs) }) {
		if err := r.createCRD(crd.Object); err != nil {
			return fmt.Errorf("installing %s: %w", crd.Source, err)
		}
		if len(crd.APIs) > 0 && !r.DryRun {
			awaited = append(awaited, crd)
		}
	}
	err = wait.PollUntilContextTimeout(r.ctx, 100*time.Millisecond, crdPatience, true, func(context.Context) (bool, error) {
		facts, err := r.capabilities.get(0)
		if err != nil {
			return false, err
		}
		g.facts = facts
		return !slices.ContainsFunc(awaited, func(crd chart.CRD) bool { return !served(crd.APIs) }), nil
	})
	if wait.Interrupted(err) {
		return fmt.Errorf("the chart's CRDs are not served after %s, see their status", crdPatience)
	}
	return err
}

func (r *run) createCRD(object *unstructured.Unstructured) error {
	ref, err := r.place(object)
	if err == nil {
		err = r.mark(object, false)
	}
	if err == nil {
		_, err = r.Client.Create(r.ctx, object)
	}
	if err == nil {
		r.Did("Created", "Created %s", ref)
	} else if !apierrors.IsAlreadyExists(err) {
		return err
	}
	return nil
}
