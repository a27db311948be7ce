package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/opwright/opwright/internal/format/passes"
	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/cluster"
	"github.com/opwright/opwright/internal/kube/status"
	"github.com/opwright/opwright/internal/runtime/dependents"
	"github.com/opwright/opwright/internal/runtime/journal"
)

const (
	// PausedAnnotation stops all work on a resource but its deletion.
	PausedAnnotation = "opwright.io/paused"

	firstRetry = 100 * time.Millisecond
	// No event tells that an outage is over, so the wait after one stays short.
	maxTransientRetry = 30 * time.Second
)

// Reconcile runs one pass. The error it returns is only for controller-runtime's log and metrics: the loop retries by itself.
// It returns early from a pass that yields, which then goes on beside the workers.
func (l *loop) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	ended, yielded := make(chan error), make(chan struct{})
	go func() {
		err := l.pass(ctx, request.NamespacedName, sync.OnceFunc(func() { close(yielded) }))
		select {
		case ended <- err:
		case <-yielded:
			if err != nil {
				logr.FromContextOrDiscard(ctx).Error(err, "Reconciler error")
			}
		}
	}()
	result := reconcile.Result{Priority: new(routinePriority)}
	select {
	case err := <-ended:
		return result, err
	case <-yielded:
		return result, nil
	}
}

func (l *loop) pass(ctx context.Context, key types.NamespacedName, yield func()) (err error) {
	// A panic on this goroutine would end the process.
	defer func() {
		if cause := recover(); cause != nil {
			err = panicked(ctx, cause)
		}
	}()
	deleted := make(chan struct{})
	term := l.share.enter(key)
	if term != nil {
		defer term.passes.Done()
		ctx = logr.NewContext(term.ctx, logr.FromContextOrDiscard(ctx))
	}
	t, seen, causes := l.begin(key, term != nil, sync.OnceFunc(func() { close(deleted) }))
	if t == nil {
		return nil
	}
	var next alarm
	waitOnRecord := t.reportedWait != nil
	t.reportedWait = nil
	defer func() { l.end(key, t, seen, next) }()
	if l.renewSession(key, t, seen); t.session == nil {
		return nil
	}
	object, err := seen.object()
	if err != nil {
		return err
	}
	// The API server takes seconds for each write to such a resource, so those take turns and hold no worker.
	if _, oversized := object.Object["spec"].(kube.Oversized); oversized {
		yield()
		l.oversized.Lock()
		defer l.oversized.Unlock()
	}
	w := &writer{loop: l, mirror: l.mirror(key), latest: object, seen: seen}
	next, err = l.run(ctx, t.session, &Pass{
		Resource: object, Owner: dependents.OwnerOf(object), Causes: causes, Client: l.client, Dependents: t.dependents,
		Deleted: deleted, writer: w, yield: yield, progressOnRecord: waitOnRecord,
	})
	seen = w.seen
	return err
}

// renewSession forgets an object that is gone, replaced or no longer ours, and takes on a new one.
func (l *loop) renewSession(key types.NamespacedName, t *tracked, now *resource) {
	ours := now != nil && now.ours
	if t.session != nil && (!ours || now.uid != t.uid) {
		t.backend.Close()
		t.dependents.Close()
		l.problems.Set(t.session, nil)
		createdAt.DeleteLabelValues(key.Name, key.Namespace, l.Group, l.Version, l.Kind.Kind)
		t.session = nil
	}
	if t.session == nil && ours {
		t.session = &session{uid: now.uid, backend: l.NewBackend(), dependents: l.hub.NewSet(func(c journal.Cause) { l.wake(key, c) })}
		createdAt.WithLabelValues(key.Name, key.Namespace, l.Group, l.Version, l.Kind.Kind).Set(float64(now.created.Unix()))
	}
}

func (l *loop) run(parent context.Context, s *session, p *Pass) (alarm, error) {
	began := time.Now()
	ctx, cancel := context.WithTimeout(parent, cmp.Or(l.Deadline, math.MaxInt64))
	defer cancel()
	p.report = func(ctx context.Context) error { return l.reportStart(ctx, s, p, began) }
	p.reportTask = func(ctx context.Context, task passes.Task) { l.reportTask(ctx, s, p, began, task) }
	p.Status.Remove(badAnnotationCondition)
	period := l.period(p)

	s.dependents.Begin()
	result := l.act(ctx, s, p)
	s.explain(p, s.dependents.End(result.Err == nil && !result.Partial))
	if parent.Err() != nil || errors.Is(result.Err, ErrGone) {
		return alarm{}, nil
	}
	entry := journal.Entry{Began: began, Period: period}
	s.describe(&entry, p, result)
	if l.FewEvents {
		l.reportEnd(s, p, &entry, result)
	}
	if err := l.conclude(parent, s, p, result); err != nil && !errors.Is(err, ErrGone) {
		result = Result{Reason: "StatusError", Err: errors.Join(result.Err, err)}
	}
	l.problems.Set(s, p.OperatorLacks(result.Err))

	s.describe(&entry, p, result)
	next := s.follow(result)
	entry.Next = next.after
	l.journal.Record(parent, entry)
	if entry.News == nil && !p.Only(journal.Retry) {
		result.Err = nil
	}
	return next.or(s.nextPeriod(period, result)), result.Err
}

func (s *session) nextPeriod(period time.Duration, result Result) alarm {
	if !result.Polled {
		s.periodBegan = time.Now()
	} else if period > 0 {
		period = max(period-time.Since(s.periodBegan), time.Millisecond)
	}
	return alarm{period, journal.Period}
}

// explain adds the causes that came to light only in this pass, or too late for the last one.
func (s *session) explain(p *Pass, noticed dependents.Noticed) {
	for _, cause := range slices.Concat(s.late, noticed.Early) {
		p.Causes = journal.Add(p.Causes, cause)
	}
	s.late = noticed.Late
}

// describe fills in how a pass stands. Its failure is news unless the last pass had the same.
func (s *session) describe(e *journal.Entry, p *Pass, result Result) {
	e.Resource = referenceTo(p.Owner)
	e.Causes, e.Changes, e.Duration, e.Failed, e.Next, e.News = p.Causes, p.changes, time.Since(e.Began), result.Err != nil, result.After, nil
	if e.Failed && result.Err.Error() != s.lastFailure.Message {
		e.News = &journal.Change{Reason: result.Reason, Message: status.Shorten(result.Err.Error()), Warning: true}
	}
}

// follow gives the pass that a result calls for.
func (s *session) follow(result Result) alarm {
	if result.Err == nil {
		s.failures, s.lastFailure = 0, passes.Failure{}
		return alarm{result.After, journal.Recheck}
	}
	s.lastFailure = result.failure()
	if result.After == 0 {
		s.failures++
		if result.After = Backoff(firstRetry, s.failures); cluster.IsTransient(result.Err) {
			result.After = min(result.After, maxTransientRetry)
		}
	}
	return alarm{result.After, journal.Retry}
}

func (l *loop) act(ctx context.Context, s *session, p *Pass) (result Result) {
	defer func() {
		// One resource must not take the others down, nor leave its own state half closed.
		if cause := recover(); cause != nil {
			s.backend = l.NewBackend()
			result = Result{Reason: "InternalError", Err: panicked(ctx, cause)}
		}
	}()
	if err := l.useAccount(p); err != nil {
		return Result{Reason: "NoServiceAccount", Err: err}
	}
	switch {
	case p.terminating() && l.holds(p.Resource):
		return s.backend.Remove(ctx, p)
	case p.terminating(), p.paused():
		return Result{}
	}
	if err := p.writer.update(ctx, l.claim); err != nil {
		return Result{Reason: "FinalizerError", Err: fmt.Errorf("adding the finalizer: %w", err)}
	}
	if p.writer.latest.GetDeletionTimestamp() != nil {
		return Result{Err: ErrGone}
	}
	return s.backend.Converge(ctx, p)
}

func panicked(ctx context.Context, cause any) error {
	logr.FromContextOrDiscard(ctx).Info("Panic", "stack", string(debug.Stack()))
	return fmt.Errorf("a fault in the operator, please report it with its log: %v", cause)
}

// period is the one that the resource asks for. It may be shorter than the operator's own only down to a floor.
func (l *loop) period(p *Pass) time.Duration {
	asked, floor := p.Duration(l.PeriodAnnotation, l.Period), Sooner(l.minPeriod, l.Period)
	if asked == 0 || asked >= floor || l.minPeriod == 0 {
		return asked
	}
	p.Status.Set(status.True(badAnnotationCondition, "PeriodTooShort", fmt.Sprintf(
		"the annotation %s asks for %s, but the period is %s: the operator's --min-reconcile-period allows no less",
		l.PeriodAnnotation, asked, floor)))
	return floor
}

func (p *Pass) terminating() bool { return p.Resource.GetDeletionTimestamp() != nil }

func (p *Pass) paused() bool { return p.Enabled(PausedAnnotation) && !p.terminating() }

func (l *loop) holds(object *unstructured.Unstructured) bool {
	return slices.ContainsFunc(object.GetFinalizers(), l.isFinalizer)
}

func (l *loop) isFinalizer(name string) bool { return slices.Contains(l.Finalizers, name) }

// claim comes before any other write, so that nothing can be orphaned.
func (l *loop) claim(object *unstructured.Unstructured) bool {
	if object.GetDeletionTimestamp() != nil || len(l.Finalizers) == 0 {
		return false
	}
	added := controllerutil.AddFinalizer(object, l.Finalizers[0])
	return annotate(object, selectorAnnotation, l.Selector.String()) || added
}

func (l *loop) release(object *unstructured.Unstructured) bool {
	held := l.holds(object)
	object.SetFinalizers(slices.DeleteFunc(object.GetFinalizers(), l.isFinalizer))
	return held
}
