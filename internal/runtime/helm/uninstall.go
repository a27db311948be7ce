package helm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	release "helm.sh/helm/v4/pkg/release/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/opwright/opwright/internal/chart/generated"
	"github.com/opwright/opwright/internal/chart/manifest"
	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/cluster"
	"github.com/opwright/opwright/internal/kube/status"
	"github.com/opwright/opwright/internal/runtime/controller"
	"github.com/opwright/opwright/internal/runtime/helm/records"
	"github.com/opwright/opwright/trigger"
)

// progressAnnotation holds the steps done and the attempts failed, since the records may be gone at any moment.
const progressAnnotation = "opwright.io/uninstall-v1"

// removal is what there is to uninstall.
type removal struct {
	// hooks is the revision whose delete hooks run.
	hooks                *revision
	objects, hookObjects []kube.Ref
	// foreign says that the release of this name is someone else's.
	foreign bool
	failure *records.Failure
}

// Remove uninstalls the release.
func (b *backend) Remove(ctx context.Context, pass *controller.Pass) controller.Result {
	r := b.newRun(ctx, pass)
	if err := r.uninstall(); err != nil {
		return r.result(err, uninstallError)
	}
	r.Status.Remove(releaseFailed, irreconcilable, controller.FieldConflict)
	r.Status.Set(status.False(deployed, "UninstallSuccessful", ""))
	r.Status.Field("deployedRelease", nil)
	return controller.Result{}
}

func (r *run) uninstall() (err error) {
	if r.checkResource() != nil {
		return nil
	}
	if r.removal == nil {
		if r.removal, err = r.takeStock(); err != nil {
			return err
		}
	}
	if r.removal.foreign {
		return nil
	}
	if err := r.removeWithHooks(); err != nil {
		return err
	}
	if err := r.removeAll(r.removal.hookObjects, false); err != nil {
		return err
	}
	history, err := r.store.History(r.ctx)
	for i := 0; i < len(history) && err == nil; i++ {
		err = r.store.Delete(r.ctx, history[i])
	}
	if err == nil && len(r.removal.objects) > 0 {
		r.Did("Uninstalled", "Uninstalled the release")
	}
	return err
}

// takeStock gathers the release's objects from all that may still know them.
func (r *run) takeStock() (*removal, error) {
	history, err := r.store.History(r.ctx)
	if err != nil && cluster.MissingPermission(err) == nil || err != nil && r.wasDeployed() {
		return nil, err
	}
	// Without the right to read records, nothing can have been installed.
	stock, k := &removal{foreign: err != nil, hooks: &revision{output: &manifest.Output{}}}, summarize(history)
	var current *revision
	for _, number := range slices.Compact([]int{k.latest, k.deployed}) {
		v, err := r.loadForRemoval(number)
		if errors.Is(err, errForeign) {
			return &removal{foreign: true}, nil
		} else if err != nil {
			return nil, err
		}
		if stock.add(r, v); number == k.deployed {
			current = v
		}
	}
	if current == nil && r.wasDeployed() {
		if current, err = r.renderAgain(); err != nil {
			return nil, err
		}
		stock.add(r, current)
	}
	if current != nil {
		stock.hooks = current
	}
	for i := 0; r.known != nil && r.known.ours && i < len(r.known.objects); i++ {
		stock.objects = append(stock.objects, r.known.objects[i].ref)
	}
	stock.objects = except(stock.objects, nil)
	// These go last, since the delete hooks may be among them.
	stock.hookObjects = except(append(stock.hookObjects, r.notedOutside()...), nil)
	return stock, nil
}

func (s *removal) add(r *run, v *revision) {
	if v != nil {
		s.objects, s.hookObjects = append(s.objects, v.refs()...), append(s.hookObjects, r.hookRefs(v)...)
	}
}

func (r *run) wasDeployed() bool {
	condition := status.Find(r.Resource, deployed)
	return condition.Status == metav1.ConditionTrue || condition.Reason == "UninstallSuccessful"
}

var errForeign = errors.New("the release is someone else's")

// loadForRemoval gives nil for a record that is gone or damaged, which must not keep the resource from being deleted.
func (r *run) loadForRemoval(number int) (*revision, error) {
	if number == 0 {
		return nil, nil
	}
	record, err := r.store.Load(r.ctx, number)
	if record == nil {
		return nil, client.IgnoreNotFound(err)
	}
	if _, other := r.Owner.Claim(&record.Meta); other != "" || !r.owns(record) {
		return nil, errForeign
	}
	if errors.Is(err, records.ErrUnreadable) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if r.checkOwner(record) != nil {
		return nil, errForeign
	}
	v := &revision{Record: record}
	return r.usable(v, r.aim(v))
}

// renderAgain stands in for records that are gone. The objects that it names are still deleted only if they are ours.
func (r *run) renderAgain() (*revision, error) {
	in, err := r.inputs()
	if err != nil {
		return r.usable(nil, err)
	}
	g, err := r.newRendering(in, in.values, 1, true)
	if err != nil {
		return r.usable(nil, err)
	}
	result, err := g.resolve(generated.Memory{}, r.livePrior())
	if err != nil {
		return r.usable(nil, err)
	}
	v := &revision{output: result.Output, Record: &records.Record{Release: &release.Release{Info: &release.Info{}}}}
	r.noteSecrets(v)
	return r.usable(v, r.aim(v))
}

func (r *run) usable(v *revision, err error) (*revision, error) {
	if err != nil && !cluster.IsTransient(err) {
		r.Warn("UninstallDegraded", "Uninstalling by owner marks alone, with no hooks: %s", status.Shorten(r.clean(err).Error()))
		return nil, nil
	}
	return v, err
}

func (r *run) removeWithHooks() error {
	var done, attempts int
	_, _ = fmt.Sscanf(r.Note(progressAnnotation), "done=%d failed=%d", &done, &attempts)
	save := func() error {
		return r.Annotate(r.ctx, progressAnnotation, fmt.Sprintf("done=%d failed=%d", done, attempts))
	}
	removeObjects := func() error { return r.removeAll(r.removal.objects, r.Enabled(uninstallWaitAnnotation)) }
	if r.Enabled(skipHooksAnnotation) {
		return removeObjects()
	}
	if f := r.removal.failure; f != nil && f.Options == r.options() && !isDue(f.At.Add(controller.Backoff(firstReleaseRetry, attempts))) {
		return heldBack{f, f.At.Add(controller.Backoff(firstReleaseRetry, attempts))}
	}
	token := fmt.Sprintf("%.8s-%d", r.Owner.UID, attempts)
	pre := r.hookSteps(r.removal.hooks, release.HookPreDelete, token)
	steps := slices.Concat(pre, []func() error{removeObjects}, r.hookSteps(r.removal.hooks, release.HookPostDelete, token))
	err := walk(steps, &done, save)
	switch {
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		r.Warn("UninstallDegraded", "The delete hooks cannot run in a namespace that is being deleted")
		return removeObjects()
	case err == nil && len(steps) > 1:
		return save()
	case err == nil || isWaiting(err) || cluster.IsTransient(err) || done == len(pre):
		return err
	}
	err = fmt.Errorf("%w. To delete the resource without its hooks, annotate it with %s=true", err, skipHooksAnnotation)
	r.removal.failure = r.newFailure(nil, records.Basis{}, uninstallError, err)
	// The next attempt starts at the event's first hook, since those that succeeded may have been cleaned up.
	if attempts++; done < len(pre) {
		done = 0
	} else {
		done = len(pre) + 1
	}
	if err := save(); err != nil {
		return err
	}
	return heldBack{r.removal.failure, time.Now().Add(controller.Backoff(firstReleaseRetry, attempts))}
}

func (r *run) removeAll(refs []kube.Ref, wait bool) error {
	var lingering []string
	for _, ref := range slices.Backward(refs) {
		going, err := r.remove(ref)
		// An install that failed for want of a permission left nothing of that kind, and garbage collection would take it.
		if cluster.MissingPermission(err) != nil && (r.Owner.CanReference(ref) || !r.wasDeployed()) {
			continue
		}
		if going != nil && wait {
			going, err = r.find(kube.RefTo(going))
		}
		if err != nil {
			return err
		}
		if going != nil && wait {
			r.Dependents.Saw(r.ctx, r.feed, kube.RefTo(going), going)
			lingering = append(lingering, ref.String())
		}
	}
	if len(lingering) == 0 {
		return nil
	}
	if r.feed.Unwatched || r.Dependents.Blind() {
		r.recheckAt(time.Now().Add(hookPoll))
	}
	message := "Waiting until all resources are deleted: " + trigger.List(lingering)
	r.Status.Set(status.False(deployed, "UninstallSuccessful", message))
	return waiting{"Uninstalling", message}
}
