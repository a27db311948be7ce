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
	"github.com/opwright/opwright/internal/kube/cluster"
)

const crdPatience = 10 * time.Second

// installCRDs creates what the cluster lacks of crds/. Like Helm, it never changes or removes them.
func installCRDs(g *rendering) error {
	p := g.pass
	// A CRD that exists with other versions is there all the same.
	served := func(apis []string) bool { return slices.ContainsFunc(apis, g.facts.servesKindOf) }
	crds, err := g.configured.CRDs(served)
	if err != nil || len(crds) == 0 {
		return err
	}
	// Many new resources miss the same CRDs. One creates them, and the others then find them served.
	p.kind.creatingCRDs.Lock()
	defer p.kind.creatingCRDs.Unlock()
	if g.facts, err = p.kind.capabilities.get(freshEnough); err != nil {
		return err
	}
	var awaited []chart.CRD
	for _, crd := range slices.DeleteFunc(crds, func(crd chart.CRD) bool { return served(crd.APIs) }) {
		err := createCRD(p, crd.Object)
		// Helm does not look at crds/ in an upgrade, so one must not fail for want of this permission.
		if cluster.MissingPermission(err) != nil && !g.options.IsInstall {
			p.Warn("CRDNotInstalled", "%s was not installed: %v", crd.Source, cluster.MissingPermission(err))
			continue
		} else if err != nil {
			return fmt.Errorf("installing %s: %w", crd.Source, err)
		}
		if len(crd.APIs) > 0 && !p.DryRun {
			awaited = append(awaited, crd)
		}
	}
	err = wait.PollUntilContextTimeout(p.ctx, 100*time.Millisecond, crdPatience, true, func(context.Context) (bool, error) {
		facts, err := p.kind.capabilities.get(0)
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

func createCRD(p *pass, object *unstructured.Unstructured) error {
	ref, err := p.place(object)
	if err == nil {
		err = p.marks.mark(object, false)
	}
	if err == nil {
		_, err = p.Acting.Create(p.ctx, object)
	}
	if err == nil {
		p.Did("Created", "Created %s", ref)
	} else if !apierrors.IsAlreadyExists(err) {
		return err
	}
	return nil
}
