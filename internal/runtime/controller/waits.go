package controller

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/opwright/opwright/internal/format/passes"
	"github.com/opwright/opwright/internal/runtime/dependents"
	"github.com/opwright/opwright/internal/runtime/journal"
	"github.com/opwright/opwright/internal/runtime/slots"
)

const (
	// A shorter wait in the queue is not reported.
	waitReportInterval = time.Second
	// However long the queue is, a kind makes no more writes than this in each interval.
	maxWaitReports = 2
)

// reportWaits tells `opwright why` of each waiting resource's place in the queue, until ctx ends.
func (l *loop) reportWaits(ctx context.Context) {
	wait.UntilWithContext(ctx, func(context.Context) {
		due := l.waitsToReport()
		for _, waiter := range due[:min(len(due), maxWaitReports)] {
			l.reportWait(waiter)
		}
	}, waitReportInterval)
}

// waitsToReport starts with the real changes that have no report yet. Among equals it starts at the back, where waits will last.
func (l *loop) waitsToReport() []slots.Waiter {
	waiters := l.Slots.Waiting()
	l.mu.Lock()
	defer l.mu.Unlock()
	var urgent, routine, renewed []slots.Waiter
	for _, waiter := range slices.Backward(waiters) {
		t := l.tracked[waiter.Key]
		switch {
		case !t.isWaiting() || time.Since(waiter.Since) < waitReportInterval:
		case t.reportedWait == nil && slices.ContainsFunc(t.causes, journal.Cause.Urgent):
			urgent = append(urgent, waiter)
		case t.reportedWait == nil:
			routine = append(routine, waiter)
		case isOutdated(t.reportedWait, waiter.Place):
			renewed = append(renewed, waiter)
		}
	}
	return slices.Concat(urgent, routine, renewed)
}

func (t *tracked) isWaiting() bool {
	return t != nil && t.tellDeleted == nil && len(t.causes) > 0 && t.seen != nil && t.seen.ours
}

// isOutdated lets a new place be written only once the wait has doubled.
func isOutdated(report *passes.Progress, place int) bool {
	return time.Now().After(report.Renewal()) || place != report.Place && time.Since(report.At) > report.At.Sub(report.Since)
}

// reportWait makes one attempt. If the resource has changed meanwhile, as it does when its pass starts, the write conflicts.
func (l *loop) reportWait(waiter slots.Waiter) {
	term := l.share.enter(waiter.Key)
	if term == nil {
		return
	}
	defer term.passes.Done()
	seen, progress := l.noteWait(waiter)
	if seen == nil {
		return
	}
	object, err := seen.object()
	if err != nil {
		return
	}
	if l.recordsInStatus() && setProgress(object, progress) {
		stored, err := l.client.Update(term.ctx, object, "status")
		if err == nil && passes.ProgressInStatus(stored) != nil || apierrors.IsConflict(err) {
			return
		}
	}
	l.journal.AnnounceProgress(term.ctx, referenceTo(dependents.OwnerOf(object)), progress)
}

// noteWait returns nil for a resource that no longer waits.
func (l *loop) noteWait(waiter slots.Waiter) (*resource, *passes.Progress) {
	l.mu.Lock()
	defer l.mu.Unlock()
	t := l.tracked[waiter.Key]
	if !t.isWaiting() {
		return nil, nil
	}
	var failure passes.Failure
	if t.session != nil {
		failure = t.lastFailure
	}
	t.reportedWait = newProgress(passes.Queued, waiter.Since, t.causes, failure)
	t.reportedWait.Place = waiter.Place
	return t.seen, t.reportedWait
}
