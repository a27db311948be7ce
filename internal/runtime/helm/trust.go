package helm

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/apply"
	"github.com/opwright/opwright/internal/kube/cluster"
	"github.com/opwright/opwright/trigger"
)

// A record lies in the tenant's namespace, so she can write it. No guarded object is written on its word alone:
// the object must have a seal in the record, or today's chart and values must render it too.
// Deletions need neither, since they go by the marks on the live object.

// content stands for an object as a chart rendered it.
type content [sha256.Size]byte

func contentOf(rendered *unstructured.Unstructured) content {
	// It was parsed from JSON, so this cannot fail.
	text, _ := json.Marshal(rendered.Object)
	return sha256.Sum256(text)
}

func (p *pass) seal(c content) (string, error) { return p.kind.sealer.Seal(p.ctx, p.Owner.Ref, c[:]) }

// lookupSeal is empty for a lookup within the resource's namespace.
func (p *pass) lookupSeal(ref kube.Ref) (string, error) {
	if ref.Namespace == p.Owner.Namespace {
		return "", nil
	}
	what := fmt.Appendf(nil, "lookup %q", []string{ref.APIVersion, ref.Kind, ref.Namespace, ref.Name})
	return p.kind.sealer.Seal(p.ctx, p.Owner.Ref, what)
}

// unsealedError says that a record has a guarded object which nothing else speaks for.
type unsealedError struct {
	ref      kube.Ref
	revision int
}

func (e unsealedError) Error() string {
	return fmt.Sprintf("%s is not written: revision %d has no seal for it, and the chart and the spec no longer give it",
		e.ref, e.revision)
}

// vouch returns nil if an object of a revision may be written.
// Ran says that this process has seen it in the cluster with this content and the resource's marks.
func (p *pass) vouch(v *revision, ref kube.Ref, rendered *unstructured.Unstructured, ran bool) error {
	if !p.isGuarded(ref) {
		return nil
	}
	c := contentOf(rendered)
	seal, err := p.seal(c)
	if err != nil || slices.Contains(v.state().Seals, seal) {
		return err
	}
	if v.verdicts == nil {
		again, err := p.replay(v)
		if isInterruption(err) {
			return err
		}
		// A render that fails speaks for nothing.
		v.verdicts = append(verdicts{}, again...)
	}
	i := slices.IndexFunc(v.verdicts, func(other verdict) bool { return other.content == c })
	switch {
	case i < 0:
		return unsealedError{ref, v.Release.Version}
	case v.verdicts[i].refusal != nil && !ran:
		return v.verdicts[i].refusal
	}
	return nil
}

// replay renders a revision again, and judges that. The values are the resource's, since those of the record
// have passed neither the CRD's schema nor the cluster's admission.
func (p *pass) replay(v *revision) (verdicts, error) {
	in, err := p.inputs()
	if err != nil {
		return nil, err
	}
	g, output, err := renderAgain(p, in, v)
	if err != nil {
		return nil, err
	}
	return g.checkReach(output, v.state().Draws)
}

// sealForRollback seals those objects of the deployed revision that have no seal, but are live just as it has them.
// A rollback could not restore them otherwise, if the chart that rendered them is gone.
func sealForRollback(p *pass, current, next *revision) error {
	if current == nil || p.DryRun {
		return nil
	}
	for _, t := range current.targets {
		if !p.isGuarded(t.ref) {
			continue
		}
		seal, err := p.seal(contentOf(t.source))
		if err != nil {
			return err
		}
		if slices.Contains(current.state().Seals, seal) || slices.Contains(next.State.Seals, seal) {
			continue
		}
		live, err := p.find(t.ref)
		isLive := false
		if live != nil && p.marks.isOurs(live) && !p.marks.isShared(live) {
			isLive, err = isExactly(p, live, t)
		}
		if isInterruption(err) {
			return err
		}
		if isLive {
			next.State.Seals = append(next.State.Seals, seal)
		}
	}
	return nil
}

// sealsOf picks the seals that are for a revision's objects.
func sealsOf(p *pass, v *revision, among []string) (seals []string, err error) {
	objects, err := guardedObjects(p, v.output)
	for i := 0; i < len(objects) && err == nil; i++ {
		var seal string
		seal, err = p.seal(contentOf(objects[i].Rendered))
		if slices.Contains(among, seal) {
			seals = append(seals, seal)
		}
	}
	return seals, err
}

// isExactly reports whether a target has all that the operator or Helm wrote to a live object, and nothing else.
// To have no drift is not enough: a role without its resourceNames has none, and gives far more.
func isExactly(p *pass, live *unstructured.Unstructured, t *target) (bool, error) {
	change := apply.Change{Want: t.wanted, Keep: func(apply.Item) bool { return true }}
	for _, part := range apply.WrittenBy(live, p.Client.Manager, helmManager) {
		change.Earlier = append(change.Earlier, apply.Want(part))
	}
	// The defaults among those fields come back from the API server.
	outcome, err := change.Send(live, func(patch []byte) (*unstructured.Unstructured, error) {
		return p.Acting.With(cluster.WriteOptions{DryRun: true}).Patch(p.ctx, t.ref, types.MergePatchType, patch)
	})
	if isInterruption(err) {
		return false, err
	}
	return err == nil && slices.Equal(trigger.Content(outcome.Object.Object), trigger.Content(live.Object)), nil
}
