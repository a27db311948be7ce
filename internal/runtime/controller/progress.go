package controller

import (
	"context"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/internal/format/passes"
	"github.com/opwright/opwright/internal/kube/status"
	"github.com/opwright/opwright/internal/runtime/dependents"
	"github.com/opwright/opwright/internal/runtime/journal"
)

const maxTaskRunes = 300

// recordsInStatus reports whether passes and progress go into the status. Otherwise they go into events.
func (l *loop) recordsInStatus() bool { return l.FewEvents && !l.NoStatus && !l.statusIsTyped.Load() }

// reportStart writes the status so far. The progress goes with it at no cost, and shows whether the CRD keeps it.
func (l *loop) reportStart(ctx context.Context, s *session, p *Pass, began time.Time) error {
	if !l.FewEvents {
		return l.writeStatus(ctx, s, p)
	}
	p.Status.Field(passes.ProgressField, newProgress(passes.Running, began, p.Causes, s.lastFailure).ForStatus())
	err := l.writeStatus(ctx, s, p)
	if apierrors.IsInvalid(err) {
		p.Status.Field(passes.ProgressField, nil)
		err = l.writeStatus(ctx, s, p)
	}
	if err == nil {
		l.statusIsTyped.Store(passes.ProgressInStatus(p.Latest()) == nil)
	}
	return err
}

// reportTask writes nothing but the progress, since the content may have changed the rest of the status meanwhile.
func (l *loop) reportTask(ctx context.Context, s *session, p *Pass, began time.Time, task passes.Task) {
	progress := newProgress(passes.Running, began, p.Causes, s.lastFailure)
	progress.Task = passes.Task{Name: fmt.Sprintf("%.*s", maxTaskRunes, task.Name), Began: task.Began.UTC()}
	if !l.recordsInStatus() {
		p.progressOnRecord = true
		l.journal.AnnounceProgress(ctx, referenceTo(p.Owner), progress)
		return
	}
	err := p.writer.update(ctx, func(object *unstructured.Unstructured) bool { return setProgress(object, progress) }, "status")
	if err != nil {
		logr.FromContextOrDiscard(ctx).V(1).Info("The progress was not written", "error", err.Error())
	}
}

// reportEnd adds a finished pass, and the retry that is due, to the status or else to the entry for its event.
func (l *loop) reportEnd(s *session, p *Pass, entry *journal.Entry, result Result) {
	// The loop's own quick retries are too many to be worth a write each.
	if result.Err != nil && result.After > 0 {
		entry.Progress = newProgress(passes.BackingOff, time.Now(), nil, result.failure())
		entry.Progress.Retry = entry.Progress.At.Add(Sooner(result.After, entry.Period))
	}
	entry.InStatus = l.recordsInStatus()
	entry.EndsProgress = p.progressOnRecord || s.lastFailure.Message != ""
	if !entry.InStatus {
		p.Status.Field(passes.ProgressField, nil)
		return
	}
	p.Status.Field(passes.ProgressField, entry.Progress.ForStatus())
	if recent := entry.ForStatus(p.Latest()); recent != nil {
		p.Status.Field(passes.StatusField, recent)
	}
}

func newProgress(state passes.State, since time.Time, causes []journal.Cause, failure passes.Failure) *passes.Progress {
	return &passes.Progress{
		State: state, Since: since.UTC(), At: time.Now().UTC(), Cause: status.Shorten(journal.Describe(causes)),
		Failure: passes.Failure{Message: status.Shorten(failure.Message), Result: status.Shorten(failure.Result)},
	}
}

// setProgress reports false for an object whose status is no map.
func setProgress(object *unstructured.Unstructured, progress *passes.Progress) bool {
	return unstructured.SetNestedField(object.Object, progress.ForStatus(), "status", passes.ProgressField) == nil
}

func (r Result) failure() passes.Failure {
	return passes.Failure{Message: r.Err.Error(), Result: r.Detail}
}

func referenceTo(o dependents.Owner) *corev1.ObjectReference {
	return &corev1.ObjectReference{APIVersion: o.APIVersion, Kind: o.Kind, Namespace: o.Namespace, Name: o.Name, UID: o.UID}
}
