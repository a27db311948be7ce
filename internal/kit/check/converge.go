package check

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/opwright/opwright/internal/chart/reach"
	"github.com/opwright/opwright/internal/kit/project"
	"github.com/opwright/opwright/internal/kit/sandbox"
	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/status"
	"github.com/opwright/opwright/trigger"
)

const leastPatience = 5 * time.Second

// This is how Ansible and Go's client say that the cluster lacks a kind.
var unservedKind = regexp.MustCompile(`Failed to find exact match for|no matches for kind`)

func (t *trial) converges(ctx context.Context) (Result, error) {
	t.patience = leastPatience
	// What it makes for itself at start-up is not the samples'.
	if t.within(ctx, t.Timeout, func() bool { return len(t.requests(t.running.began)) > 0 }) {
		t.settle(ctx)
	} else if t.crash() == "" {
		return failed("the operator has made no request in %s: it must take its cluster from KUBECONFIG", t.Timeout), nil
	}
	if err := t.applySamples(ctx); err != nil {
		return Result{}, err
	}
	// Discovery lists a new kind a moment after it is established, so the observer may have missed that of a sample.
	t.observer.cover(ctx)
	var obstacle string
	var stuckSince time.Time
	t.within(ctx, t.Timeout, func() bool {
		now, final := t.obstacle()
		if now != obstacle || !final && len(missingRules(t.requests(time.Time{}))) == 0 {
			obstacle, stuckSince = now, time.Now()
		}
		// A failure that stands for this long is not going to pass.
		return obstacle == "" || time.Since(stuckSince) > 2*leastPatience
	})
	took := time.Since(t.applied)
	// A CRD with a typed status may drop a condition's message.
	if logged := t.lastLoggedError(); strings.HasSuffix(obstacle, "=True Failed") && logged != "" {
		obstacle += ". The operator's last error was: " + logged
	}
	if crash := t.crash(); crash != "" {
		return failed("%s", crash), nil
	} else if unservedKind.MatchString(obstacle) {
		return failed("%s\nIf that kind belongs to OpenShift or to another operator, add its CRD to --manifests", obstacle), nil
	} else if obstacle != "" {
		return failed("%s%s", obstacle, t.readyOnes()), nil
	}
	t.learnPace(took)
	t.observer.cover(ctx)
	return passed("%s became ready in %s, with %d objects", t.names(), took.Round(10*time.Millisecond), len(t.dependents())), nil
}

// readyOnes tells, as a further line, how to judge the samples that did converge.
func (t *trial) readyOnes() string {
	var names []string
	for _, ref := range t.resources {
		if live := t.observer.get(ref); live != nil {
			if obstacle, _, _ := readiness(live); obstacle == "" {
				names = append(names, ref.String())
			}
		}
	}
	if len(names) == 0 {
		return ""
	}
	return "\n" + trigger.List(names) + " became ready. To judge the operator by those alone, give --samples"
}

func (t *trial) names() string {
	var names []string
	for _, ref := range t.resources {
		names = append(names, ref.String())
	}
	return trigger.List(names)
}

// isInput takes a sample for an input to the others if it is of a kind that the operator does not serve.
// Only a watches file tells that of a custom kind.
func (t *trial) isInput(sample object) bool {
	isBuiltIn := scheme.Scheme.IsGroupRegistered(sample.GroupVersionKind().Group)
	return !t.Watches(sample) && (isBuiltIn || t.Command == "" && t.project.Kind() != project.Go)
}

// applySamples takes the inputs for resources if they are all that there is.
func (t *trial) applySamples(ctx context.Context) error {
	inputs := slices.DeleteFunc(slices.Clone(t.samples), func(sample object) bool { return !t.isInput(sample) })
	resources := slices.DeleteFunc(slices.Clone(t.samples), t.isInput)
	if len(resources) == 0 {
		inputs, resources = nil, inputs
	}
	t.applied = time.Now()
	turns := t.NewTurns(resources)
	for i, sample := range append(inputs, resources...) {
		turns.Await(ctx, t.sandbox.Cluster, sample, func() {})
		err := t.create(ctx, t.SampleNamespace(), sample)
		ref := kube.RefTo(sample)
		isListed := slices.ContainsFunc(t.resources, func(other kube.Ref) bool { return other.ID() == ref.ID() })
		switch {
		case err != nil && i < len(inputs) && !scheme.Scheme.IsGroupRegistered(ref.GVK().Group):
			// A project also has samples for the controllers that its operator installs, often with blanks to fill in.
			t.Say("A sample of a kind that the operator does not watch is left out: %v", err)
		case err != nil:
			return err
		case i >= len(inputs) && !isListed:
			t.resources = append(t.resources, ref)
		}
	}
	return nil
}

// obstacle says why a resource is not ready, and whether the operator calls that a failure.
func (t *trial) obstacle() (text string, final bool) {
	for _, ref := range t.resources {
		live := t.observer.get(ref)
		if live == nil {
			return ref.String() + " does not exist", false
		}
		text, final, speaks := readiness(live)
		if !speaks && t.worksWithoutStatus() && !t.isInFirstPass() {
			continue
		} else if text != "" {
			return ref.String() + " is not ready: " + text, final
		}
	}
	return "", false
}

// worksWithoutStatus reports whether the operator has changed something, and has not written for a while or never stops.
func (t *trial) worksWithoutStatus() bool {
	writes := slices.DeleteFunc(t.requests(t.applied), func(r sandbox.Request) bool { return !r.Writes() || r.Code >= 300 || r.Resource == "events" })
	return len(writes) > 0 && (time.Since(writes[len(writes)-1].At) > time.Second || time.Since(writes[0].At) > leastPatience)
}

// isInFirstPass is for a runtime that has added its finalizer, and on a busy machine is slow to go on to the status.
func (t *trial) isInFirstPass() bool {
	if len(t.Entries()) == 0 || t.running == nil {
		return false
	}
	a, known := t.running.activity(context.Background())
	return known && a.passes == 0 && a.busy > 0
}

// readiness goes by the usual conditions, Operator SDK's among them.
func readiness(live object) (obstacle string, final, speaks bool) {
	word := func(c status.Condition) string {
		return strings.TrimSuffix(fmt.Sprintf("%s=%s %s: %s", c.Type, c.Status, c.Reason, c.Message), ": ")
	}
	for _, kind := range []string{"ReleaseFailed", "Irreconcilable", "Failure", "Stalled", "Degraded"} {
		if c := status.Find(live, kind); c.Status == "True" {
			return word(c), true, true
		}
	}
	if observed, has, _ := unstructured.NestedInt64(live.Object, "status", "observedGeneration"); has && observed != live.GetGeneration() {
		return "its status is for an earlier generation", false, true
	}
	for _, kind := range []string{"Ready", "Available", "Deployed", "Successful"} {
		if c := status.Find(live, kind); c.Status == "True" {
			return "", false, true
		} else if c.Type != "" {
			return word(c), c.Reason == reach.Reason, true
		}
	}
	for _, kind := range []string{"Initialized", "Running", "Progressing", "Reconciling"} {
		if c := status.Find(live, kind); c.Status == "True" && c.Reason != "Successful" {
			return word(c), false, true
		}
	}
	return "the operator has done nothing about it", false, false
}

// learnPace lets a slow operator take longer.
func (t *trial) learnPace(took time.Duration) {
	t.patience = min(max(leastPatience, 3*took), max(t.Timeout, leastPatience))
	last := t.applied
	for _, request := range t.requests(t.applied) {
		t.pause, last = max(t.pause, request.At.Sub(last)), request.At
	}
}

// recover waits until the resources are ready again.
func (t *trial) recover(ctx context.Context) {
	if !t.restless {
		t.settle(ctx)
	}
	t.within(ctx, t.patience, func() bool { obstacle, _ := t.obstacle(); return obstacle == "" })
}
