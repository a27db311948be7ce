package operator

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/internal/status"
	"github.com/opwright/opwright/trigger"
)

const (
	readyCondition         = "Ready"
	pausedCondition        = "Paused"
	badAnnotationCondition = "InvalidAnnotation"
)

// conclude writes the status and, once a deleted resource is cleaned up, lets it go.
func (l *loop) conclude(ctx context.Context, s *session, p *Pass, result Result) error {
	if p.terminating() && !l.holds(p.Resource) {
		return nil
	}
	summarize(p, result)
	if !p.terminating() || result.Err != nil || result.Waiting != "" {
		return l.writeStatus(ctx, s, p)
	}
	// Only another party's finalizer leaves anyone time to read the status.
	if slices.ContainsFunc(p.Resource.GetFinalizers(), func(name string) bool { return !l.isFinalizer(name) }) {
		if err := l.writeStatus(ctx, s, p); err != nil {
			logr.FromContextOrDiscard(ctx).V(1).Info("The last status was not written", "error", err.Error())
		}
	}
	if err := p.writer.update(ctx, l.release); err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("removing the finalizer: %w", err)
	}
	return nil
}

func summarize(p *Pass, result Result) {
	if p.paused() {
		p.Status.Set(status.True(pausedCondition, "PausedByAnnotation", "remove the annotation "+PausedAnnotation+" to resume"))
		return
	}
	p.Status.Remove(pausedCondition)
	p.Status.Field("observedGeneration", p.Resource.GetGeneration())
	switch {
	case result.Err != nil:
		p.Status.Set(status.False(readyCondition, result.Reason, result.Err.Error()))
	case result.Waiting != "":
		p.Status.Set(status.False(readyCondition, result.Reason, result.Waiting))
	case p.terminating():
		p.Status.Set(status.False(readyCondition, "Deleted", ""))
	default:
		p.Status.Set(status.True(readyCondition, "Ready", ""))
	}
}

// statusWrite is what was asked for and what the server kept of it. They differ where a CRD prunes fields.
type statusWrite struct{ asked, kept uint64 }

func (l *loop) writeStatus(ctx context.Context, s *session, p *Pass) error {
	asked := xxhash.Sum64(fmt.Append(nil, p.Status))
	err := p.writer.update(ctx, func(object *unstructured.Unstructured) bool {
		before := statusDigest(object)
		if s.lastStatus == (statusWrite{asked, before}) {
			return false
		}
		p.Status.Apply(object, time.Now())
		return statusDigest(object) != before
	}, "status")
	if apierrors.IsNotFound(err) {
		if err = p.writer.refresh(ctx); err == nil {
			l.warnNoStatus.Do(func() {
				logr.FromContextOrDiscard(ctx).Info("No status is written: add `subresources: {status: {}}` to the CRD")
			})
		}
	}
	if err != nil {
		return fmt.Errorf("writing the status: %w", err)
	}
	s.lastStatus = statusWrite{asked, statusDigest(p.writer.latest)}
	return nil
}

func statusDigest(object *unstructured.Unstructured) uint64 {
	return trigger.ContentAndStatus(map[string]any{"status": object.Object["status"]}).Digest()
}
