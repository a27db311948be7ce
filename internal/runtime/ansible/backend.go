package ansible

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/status"
	"github.com/opwright/opwright/internal/runtime/controller"
	"github.com/opwright/opwright/internal/runtime/dependents"
	"github.com/opwright/opwright/internal/runtime/journal"
)

const (
	firstRetry   = time.Second
	closeTimeout = 5 * time.Second
	// A role may take the time for requeue_after from the spec, and must not let a resource run without a pause by that.
	minRequeue = time.Second
)

// backend runs the content for one resource.
type backend struct {
	*kind
	owner dependents.Owner
	// followed has the dependents that its runs have come across.
	followed map[kube.ID]kube.Ref
	// managers are the field managers that its runs write as.
	managers   sets.Set[string]
	inputFeeds map[string]*dependents.Feed // by label selector

	failures int
	last     controller.Result
	fights   controller.Fights
	// putOff is the change that the next run will answer, while a fight delays that.
	putOff string
	// accountRefused says that the last run was refused something as the account of serviceAccount.
	accountRefused bool
	// gaveWay counts the runs that were stopped for each other resource, since one last came to its end.
	gaveWay map[kube.ID]int
}

// Converge runs the main content.
func (b *backend) Converge(ctx context.Context, p *controller.Pass) controller.Result {
	about, onlyRepairs := b.putOff, p.Only(journal.Dependent, journal.Recheck)
	if onlyRepairs && p.Causes[0].Type == journal.Dependent {
		about = p.Causes[0].Detail
	}
	if b.putOff = ""; about != "" && onlyRepairs {
		if wait := b.fights.Wait("", about); wait > 0 {
			b.putOff = about
			b.reportFight(p)
			return controller.Result{Reason: b.last.Reason, Err: b.last.Err, Detail: b.last.Detail, After: wait, Partial: true}
		}
		defer b.fights.Count("", about)
	}
	b.reportFight(p)
	b.last = b.play(ctx, p, &b.settings.content)
	return b.last
}

func (b *backend) reportFight(p *controller.Pass) {
	p.Status.Remove(controller.FieldConflict)
	if about, _ := b.fights.Open(""); about != "" {
		p.Status.Set(status.True(controller.FieldConflict, "ChangedByOthers", about+" again after each run"))
	}
}

// Remove runs the finalizer's content.
func (b *backend) Remove(ctx context.Context, p *controller.Pass) controller.Result {
	result := b.play(ctx, p, &b.settings.finalizer.content)
	if unfinished := result.Err != nil || result.After > 0; unfinished && b.accountRefused && abandonsFinalizer(ctx, p) {
		p.Warn("FinalizerAbandoned", "The finalizer's run did not finish, and %s was refused: the resource goes without it", p.Account)
		return controller.Result{}
	}
	if result.Err == nil && result.Waiting == "" && result.After > 0 {
		result.Reason, result.Waiting = "Requeued", fmt.Sprintf("the finalizer asked for another run after %s", result.After)
	}
	return result
}

// Close removes the resource's files. What it cannot be sure of is left for the operator's next start.
func (b *backend) Close() {
	if b.owner.Name == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	b.artifacts.remove(b.owner.Ref)
	_ = b.folders.release(ctx, b.Client, b.owner.Ref)
}

func (b *backend) play(ctx context.Context, p *controller.Pass, c *content) controller.Result {
	b.owner, b.accountRefused = p.Owner, false
	began, r := time.Now(), b.newRun(ctx, p, c)
	outcome := r.execute()
	if r.wasCancelled() {
		return controller.Result{Err: controller.ErrGone}
	}
	if gaveWay, ok := errors.AsType[gaveWayError](context.Cause(r.ctx)); ok && outcome.counts == nil {
		b.accountRefused = false
		reportGaveWay(p, gaveWay)
		p.Warn("GaveWay", "%s", gaveWay)
		return controller.Result{Reason: "Waiting", Waiting: gaveWay.Error(), After: minRequeue, Partial: true}
	}
	clear(b.gaveWay)
	countRun(b.GroupVersionKind, time.Since(began), outcome.err == nil)
	reportEnd(p, outcome)
	if outcome.requeue > 0 {
		outcome.requeue = max(outcome.requeue, minRequeue)
	}
	if outcome.err != nil {
		b.failures++
		after := controller.Sooner(controller.Backoff(firstRetry, b.failures), outcome.requeue)
		return controller.Result{Reason: "Failed", Err: outcome.err, Detail: outcome.result, After: after}
	}
	b.failures = 0
	if counts := outcome.counts; counts != nil && counts.Changed > 0 {
		p.Did("Ran", "%d of %d tasks changed something", counts.Changed, counts.OK)
	}
	return controller.Result{After: outcome.requeue}
}
