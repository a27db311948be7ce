package check

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/internal/kube"
)

// Kinds that are not meant to come back, or whose loss would take others along.
var unrepaired = []string{"Job", "Pod", "PersistentVolumeClaim", "Namespace", kube.CRDKind}

// repairs tries one object of each kind. It goes one at a time, since one pass may repair what started none.
func (t *trial) repairs(ctx context.Context) Result {
	var kinds []string
	for _, each := range t.dependents() {
		ref := kube.RefTo(each)
		if slices.Contains(kinds, ref.Kind) || slices.Contains(unrepaired, ref.Kind) || kube.IsHelmRecord(each) || each.GetAnnotations()["helm.sh/hook"] != "" {
			continue
		}
		kinds = append(kinds, ref.Kind)
		if fault := t.damage(ctx, ref); fault != "" {
			return failed("%s after %s%s", fault, t.patience.Round(time.Second), t.whyUnwatched(ref))
		}
	}
	if len(kinds) == 0 {
		return notJudged("the operator has made no lasting object")
	}
	return passed("an edited or deleted %s comes back", strings.Join(kinds, ", "))
}

// whyUnwatched names the setting by which a runtime does not follow an object, as a further sentence.
func (t *trial) whyUnwatched(ref kube.Ref) string {
	for _, entry := range t.Entries() {
		isSampled := slices.ContainsFunc(t.resources, func(r kube.Ref) bool { return r.GVK() == entry.GroupVersionKind })
		if isSampled && !entry.Dependents {
			return ". The watches file sets watchDependentResources to false for " + entry.Kind
		} else if isSampled && ref.Namespace == "" && entry.Settings.Chart == "" {
			return ". An object with no namespace is watched only with watchClusterScopedResources"
		}
	}
	return ""
}

func (t *trial) damage(ctx context.Context, ref kube.Ref) (fault string) {
	live := func() object { found, _ := t.sandbox.Find(ctx, ref); return found }
	if field, drifted := t.drift(ctx, live()); drifted != nil {
		if !t.within(ctx, t.patience, func() bool {
			now := live()
			return now == nil || slices.Contains(change{before: drifted, after: now}.paths(false), field)
		}) {
			return fmt.Sprintf("%s: an edit to %s is still there", ref, field)
		}
		t.recover(ctx)
	}
	old := live()
	if old == nil || len(old.GetFinalizers()) > 0 || t.sandbox.Delete(ctx, ref, old.GetUID()) != nil {
		return ""
	}
	if !t.within(ctx, t.patience, func() bool { now := live(); return now != nil && now.GetUID() != old.GetUID() }) {
		return ref.String() + " was deleted, and is still gone"
	}
	t.recover(ctx)
	return ""
}

// drift edits a field that the operator has surely set. It spares Secrets, whose values many leave to whoever changes them.
func (t *trial) drift(ctx context.Context, before object) (field string, after object) {
	if before == nil {
		return "", nil
	}
	after = before.DeepCopy()
	containers, _, _ := unstructured.NestedFieldNoCopy(after.Object, "spec", "template", "spec", "containers")
	if list, _ := containers.([]any); len(list) > 0 {
		list[0].(map[string]any)["image"] = "example.com/drifted:1"
	} else if possible := edits(before, ""); before.GetKind() == "ConfigMap" && len(possible) > 0 {
		_ = unstructured.SetNestedField(after.Object, possible[0].new, possible[0].path...)
	} else {
		return "", nil
	}
	after.SetResourceVersion("")
	after, err := t.sandbox.Update(ctx, after)
	if paths := (change{before: before, after: after}).paths(false); err == nil && len(paths) > 0 {
		return paths[len(paths)-1], after
	}
	return "", nil
}
