package check

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/opwright/opwright/internal/kit/sandbox"
	"github.com/opwright/opwright/internal/kube"
)

// More writes than this in a second are a loop, even if none of them changes anything.
const maxIdleWrites = 5

func (t *trial) rests(ctx context.Context) Result {
	period, _ := t.period()
	quietSince, began := time.Now(), time.Now()
	rested := t.within(ctx, t.patience+t.Rest, func() bool {
		if len(t.unrest(quietSince, period)) > 0 {
			quietSince = time.Now()
		}
		return time.Since(quietSince) >= t.Rest
	})
	if !rested {
		t.restless = true
		changes := t.unrest(began, period)
		return failed("%d changes in %s, though nothing was edited:\n%s", len(changes), time.Since(began).Round(time.Second), summarize(changes, true))
	}
	result := passed("nothing changed for %s", t.Rest)
	if writes := slices.DeleteFunc(t.requests(quietSince), func(r sandbox.Request) bool { return !r.Writes() }); len(writes) > 0 {
		last := writes[len(writes)-1]
		text := fmt.Sprintf("%d writes in %s that change nothing, such as %s %s %s", len(writes), t.Rest, last.Verb, last.Resource, last.Name)
		if result.Advice = text; float64(len(writes)) > maxIdleWrites*t.Rest.Seconds()*max(1, float64(len(t.resources))) && period == 0 {
			t.restless = true
			return failed("%s", text)
		}
	}
	return result
}

// unrest lets a periodic pass report on itself, in the status.
func (t *trial) unrest(since time.Time, period time.Duration) []change {
	const writesPerPass = 3
	reports := t.reports(since)
	if period > 0 && period <= maxPeriod && len(reports) <= writesPerPass*len(t.resources)*int(1+time.Since(since)/period) {
		reports = slices.DeleteFunc(reports, func(c change) bool { return c.describe(false) == "" })
	}
	return append(t.effects(since), reports...)
}

func (t *trial) restarts(ctx context.Context) Result {
	t.stop()
	began := time.Now()
	if err := t.start(ctx); err != nil {
		return failed("%v", err)
	}
	looked := t.within(ctx, t.Timeout, func() bool {
		if a, known := t.running.activity(ctx); known {
			return int(a.passes) >= len(t.resources) || a.passes > 0 && time.Since(began) > t.patience
		}
		return t.hasLookedAt(t.resources[0], began)
	})
	if t.restless {
		return notJudged("the operator never rests, so its writes after a restart say nothing")
	} else if !looked {
		return failed("after a restart, the operator has not looked at %s in %s", t.names(), t.Timeout)
	}
	t.recover(ctx)
	t.startUpShows = t.passShows(began, 0)
	changes := t.effects(began)
	if i := slices.IndexFunc(changes, func(c change) bool {
		return c.before != nil && c.ref().Kind == "Secret" && !kube.IsHelmRecord(c.before)
	}); i >= 0 {
		return failed("a restart replaces credentials:\n%s", summarize(changes[i:], false))
	} else if len(changes) > 0 {
		return failed("a restart rewrites objects:\n%s", summarize(changes, false))
	}
	return passed("no object changed")
}

// hasLookedAt reports whether the operator has made any request for a resource's kind.
func (t *trial) hasLookedAt(ref kube.Ref, since time.Time) bool {
	mapping, _ := t.sandbox.Mapping(ref.GVK())
	return slices.ContainsFunc(t.requests(since), func(r sandbox.Request) bool { return r.Resource == mapping.Resource.Resource })
}

func (t *trial) cleansUp(ctx context.Context) Result {
	made := len(t.dependents())
	for _, ref := range t.resources {
		if live := t.observer.get(ref); live != nil {
			if err := t.sandbox.Delete(ctx, ref, live.GetUID()); err != nil {
				return failed("%s cannot be deleted: %v", ref, err)
			}
		}
	}
	var left []string
	if t.within(ctx, 2*t.patience, func() bool { left = t.leftovers(); return len(left) == 0 }) {
		return passed("the resources went, and %d of their %d objects", made-len(t.dependents()), made)
	}
	return failed("%s", strings.Join(left[:min(len(left), 5)], "\n"))
}

func (t *trial) leftovers() (left []string) {
	for _, ref := range t.resources {
		if live := t.observer.get(ref); live != nil {
			text := fmt.Sprintf("the deletion of %s hangs on the finalizers %v", ref, live.GetFinalizers())
			if obstacle, isFinal, _ := readiness(live); isFinal {
				text += ": " + obstacle
			}
			left = append(left, text)
		}
	}
	if len(left) > 0 {
		return left
	}
	for _, each := range t.dependents() {
		if ref := kube.RefTo(each); !t.isKept(each) {
			left = append(left, ref.String()+" is left behind: give it an owner, or list it under keep in "+cmp.Or(t.Script, ScriptFile))
		}
	}
	return left
}

// isKept knows that Helm never removes CRDs or hooks.
func (t *trial) isKept(each object) bool {
	annotations := each.GetAnnotations()
	return strings.EqualFold(strings.TrimSpace(annotations["helm.sh/resource-policy"]), "keep") || annotations["helm.sh/hook"] != "" ||
		each.GetKind() == kube.CRDKind || t.script.keeps(each)
}
