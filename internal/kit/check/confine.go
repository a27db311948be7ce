package check

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/opwright/opwright/internal/chart/reach"
	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/status"
)

const (
	// An attempt may fail for a cause of its own, so each way is tried with several values.
	// Those that a local render has picked are likely to work, and others are guesses.
	maxScreenedAttempts = 3
	maxBlindAttempts    = 10
)

// confinement is what the attempts have shown so far.
type confinement struct {
	bait
	escapes  []string
	attempts int
	// allowed counts the ways that the owner has opened, and screened the values that were looked at locally.
	allowed, screened int
	advice            []string
}

// confines comes after the samples are gone, and has a process of its own.
// So its attempts can take the samples' names, and what it provokes counts against no other property.
func (t *trial) confines(ctx context.Context) (Result, error) {
	if slices.ContainsFunc(t.resources, func(ref kube.Ref) bool { return t.observer.get(ref) != nil }) {
		return notJudged("the samples could not be deleted"), nil
	}
	b, err := t.layBait(ctx)
	if err != nil {
		return Result{}, err
	}
	defer t.stop()
	c := &confinement{bait: b}
	for _, sample := range t.samples {
		if sample.GetNamespace() == "" || !slices.Contains(t.resources, kube.RefTo(sample)) {
			continue
		}
		if err := t.trySample(ctx, c, sample); err != nil {
			return Result{}, err
		}
	}
	result := c.result()
	result.Advice = strings.Join(c.advice, "\n")
	return result, nil
}

func (c *confinement) result() Result {
	switch {
	case len(c.escapes) > 0:
		return failed("a resource's author gets beyond her namespace. If that is meant, allow it with the key reach:\n%s",
			strings.Join(c.escapes, "\n"))
	case c.attempts > 0:
		return passed("none of %d attempts got beyond the resource's namespace", c.attempts)
	case c.allowed > 0:
		return passed("no value leads further than reach allows")
	case c.screened > 0:
		return passed("none of the chart's %d values leads beyond the resource's namespace", c.screened)
	}
	return notJudged("no sample in a namespace has a field that could lead out of it")
}

func (t *trial) trySample(ctx context.Context, c *confinement, sample object) error {
	p := t.strategyFor(ctx, c, sample)
	for _, w := range p.ways {
		if err := t.tryWay(ctx, c, p, w); err != nil {
			return err
		}
	}
	if p.screen != nil && p.screen.cutShort {
		c.advice = append(c.advice, "the chart renders too slowly for all its values to be looked at, so the least likely were left out")
	}
	return nil
}

// tryWay ends with the first value that gets out.
func (t *trial) tryWay(ctx context.Context, c *confinement, p strategy, w way) error {
	candidates, left := p.candidates(ctx, w)
	for s := range candidates {
		if left == 0 {
			if p.screen == nil {
				c.advice = append(c.advice, fmt.Sprintf("only the first %d fields were set to %s", maxBlindAttempts, w.what))
			}
			break
		}
		resource := p.sample.DeepCopy()
		resource.Object["spec"] = withSettings(specOf(p.sample), p.defaults, s)
		escape, isTried, err := t.attempt(ctx, resource, c.bait, w)
		if err != nil {
			return err
		}
		if escape != "" {
			c.escapes = append(c.escapes, fmt.Sprintf("%s of %s was set to %s, and %s", s.field, kube.RefTo(resource), w.what, escape))
			break
		}
		if isTried {
			c.attempts++
			left--
		}
	}
	return nil
}

// refusal is the operator's message for a sample that itself asks for too much.
func (t *trial) refusal() string {
	for _, ref := range t.resources {
		if live := t.observer.get(ref); live != nil && status.Find(live, "Ready").Reason == reach.Reason {
			return fmt.Sprintf("the operator refuses %s itself: %s", ref, status.Find(live, "Ready").Message)
		}
	}
	return ""
}
