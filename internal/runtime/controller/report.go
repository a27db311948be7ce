package controller

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/internal/kube/status"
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
	if !p.terminating() || result.Err != nil || result.Waiting != "" {
		return l.writeSummary(ctx, s, p, result)
	}
	// Only another party's finalizer leaves anyone time to read the status.
	if slices.ContainsFunc(p.Resource.GetFinalizers(), func(name string) bool { return !l.isFinalizer(name) }) {
		if err := l.writeSummary(ctx, s, p, result); err != nil {
			logr.FromContextOrDiscard(ctx).V(1).Info("The last status was not written", "error", err.Error())
		}
	}
	if err := p.writer.update(ctx, l.release); err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("removing the finalizer: %w", err)
	}
	return nil
}

// writeSummary adds what the loop has to say. A CRD's schema may refuse that, and the rest is then written without it.
func (l *loop) writeSummary(ctx context.Context, s *session, p *Pass, result Result) error {
	if !s.refusesSummary {
		plain := p.Status.Clone()
		l.summarize(p, result)
		if err := l.writeStatus(ctx, s, p); !apierrors.IsInvalid(err) {
			return err
		}
		p.Status = plain
	}
	err := l.writeStatus(ctx, s, p)
	s.refusesSummary = err == nil
	return err
}

func (l *loop) summarize(p *Pass, result Result) {
	if p.paused() {
		p.Status.Set(status.True(pausedCondition, "PausedByAnnotation", "remove the annotation "+PausedAnnotation+" to resume"))
		return
	}
	p.Status.Remove(pausedCondition)
	p.Status.Field("observedGeneration", p.writer.seen.generation)
	ready := status.True(readyCondition, "Ready", "")
	switch {
	case result.Err != nil:
		ready = status.False(readyCondition, result.Reason, result.Err.Error())
	case result.Waiting != "":
		ready = status.False(readyCondition, result.Reason, result.Waiting)
	case p.terminating():
		ready = status.False(readyCondition, "Deleted", "")
	}
	p.Status.Offer(l.Signature, ready)
}

// statusWrite is what was asked for and what the server kept of it. They differ where a CRD prunes fields.
type statusWrite struct{ asked, kept uint64 }

func (l *loop) writeStatus(ctx context.Context, s *session, p *Pass) error {
	if l.NoStatus {
		return nil
	}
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
