package helm

import (
	"fmt"
	"slices"
	"time"

	helmrelease "helm.sh/helm/v4/pkg/release/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/cluster"
	"github.com/opwright/opwright/internal/kube/status"
	"github.com/opwright/opwright/internal/runtime/controller"
	"github.com/opwright/opwright/internal/runtime/helm/records"
	"github.com/opwright/opwright/trigger"
)

// progressAnnotation holds the steps done and the attempts failed, since the records may be gone at any moment.
const progressAnnotation = "opwright.io/uninstall-v1"

// uninstaller removes the release of a deleted resource.
type uninstaller struct {
	backend *backend
	parts
}

func (u *uninstaller) uninstall() error {
	p := u.pass
	if p.checkResource() != nil {
		return nil
	}
	if slices.Contains(p.Resource.GetFinalizers(), metav1.FinalizerOrphanDependents) {
		u.backend.inventory = &inventory{untouchable: true}
	}
	if u.backend.inventory == nil {
		stock, err := u.takeInventory()
		if err != nil {
			return err
		}
		u.backend.inventory = stock
	}
	stock := u.backend.inventory
	if stock.untouchable {
		return nil
	}
	if err := u.removeWithHooks(stock); err != nil {
		return err
	}
	if _, err := u.removeAll(stock.last, p.marks.isClaimedOrOwnHook); err != nil {
		return err
	}
	if err := u.history.store.DeleteGenerated(p.ctx); err != nil {
		return err
	}
	summaries, err := u.history.store.History(p.ctx)
	for i := 0; i < len(summaries) && err == nil; i++ {
		err = u.history.store.Delete(p.ctx, summaries[i])
	}
	if err == nil && len(stock.deployed)+len(stock.attempted) > 0 {
		p.Did("Uninstalled", "Uninstalled the release")
	}
	return err
}

func (u *uninstaller) removeWithHooks(stock *inventory) error {
	p := u.pass
	var done, attempts int
	_, _ = fmt.Sscanf(p.Note(progressAnnotation), "done=%d failed=%d", &done, &attempts)
	save := func() error {
		return p.Annotate(p.ctx, progressAnnotation, fmt.Sprintf("done=%d failed=%d", done, attempts))
	}
	removeObjects := func() error { return u.removeObjects(stock) }
	if p.Enabled(skipHooksAnnotation) {
		return removeObjects()
	}
	if f := stock.failure; f != nil && f.Options == p.options() &&
		!isDue(f.At.Add(controller.Backoff(firstReleaseRetry, attempts))) {
		return heldBack{f, f.At.Add(controller.Backoff(firstReleaseRetry, attempts))}
	}
	token := fmt.Sprintf("%.8s-%d", p.Owner.UID, attempts)
	pre := u.hooks.steps(stock.hooks, nil, helmrelease.HookPreDelete, token)
	steps := slices.Concat(pre, []step{removeObjects}, u.hooks.steps(stock.hooks, nil, helmrelease.HookPostDelete, token))
	err := walk(steps, &done, save)
	switch {
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause), u.accountIsGone(err):
		p.Warn("UninstallDegraded", "The delete hooks cannot run in a namespace that is being deleted")
		return removeObjects()
	case err == nil && len(steps) > 1:
		return save()
	case err == nil || isInterruption(err) || done == len(pre):
		return err
	}
	err = fmt.Errorf("%w. To delete the resource without its hooks, annotate it with %s=true", err, skipHooksAnnotation)
	stock.failure = p.newFailure(nil, records.Basis{}, uninstallError, err)
	attempts++
	// The next attempt starts at the event's first hook, since those that succeeded may have been cleaned up.
	if done < len(pre) {
		done = 0
	} else {
		done = len(pre) + 1
	}
	if err := save(); err != nil {
		return err
	}
	return heldBack{stock.failure, time.Now().Add(controller.Backoff(firstReleaseRetry, attempts))}
}

func (u *uninstaller) removeObjects(stock *inventory) error {
	p := u.pass
	attempted, err := u.removeAll(stock.attempted, p.marks.isClaimed)
	if err != nil {
		return err
	}
	going, err := u.removeAll(stock.deployed, p.marks.isOurs)
	if err != nil || !p.Enabled(uninstallWaitAnnotation) {
		return err
	}
	var lingering []string
	for _, ref := range slices.Concat(going, attempted) {
		live, err := p.find(ref)
		if err != nil {
			return err
		}
		if live != nil {
			p.Dependents.Saw(p.ctx, p.kind.feed, ref, live)
			lingering = append(lingering, ref.String())
		}
	}
	if len(lingering) == 0 {
		return nil
	}
	if p.kind.feed.Unwatched || p.Dependents.Blind() {
		p.recheckAt(time.Now().Add(hookPoll))
	}
	message := "Waiting until all resources are deleted: " + trigger.List(lingering)
	p.Status.Set(status.False(deployed, "UninstallSuccessful", message))
	return waiting{"Uninstalling", message}
}

// removeAll deletes objects, the last first, and names those that are on their way out.
func (u *uninstaller) removeAll(refs []kube.Ref, isOurs func(*unstructured.Unstructured) bool) (going []kube.Ref, err error) {
	for _, ref := range slices.Backward(refs) {
		object, err := u.applier.remove(records.Tracked{Ref: ref}, isOurs)
		// An install that failed for want of a permission left nothing of that kind, and garbage collection would take it.
		if cluster.MissingPermission(err) != nil && (u.pass.Owner.CanReference(ref) || !u.pass.wasDeployed()) {
			continue
		}
		if u.accountIsGone(err) {
			u.pass.Warn("UninstallDegraded", "%s is left behind: the service account lost its rights with its namespace", ref)
			continue
		}
		if err != nil {
			return nil, err
		}
		if object != nil {
			going = append(going, kube.RefTo(object))
		}
	}
	return going, nil
}

// accountIsGone reports whether the service account was refused in a namespace that is being deleted.
// Its bindings go with that, and to wait for them would hold the namespace for ever.
func (u *uninstaller) accountIsGone(err error) bool {
	p := u.pass
	if cluster.MissingPermission(err) == nil || p.OperatorLacks(err) != nil {
		return false
	}
	// The operator need not be allowed to read namespaces, but a namespace that is being deleted refuses any new object.
	probe := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{GenerateName: "probe-"}}
	_, err = p.Client.Core.Secrets(p.Owner.Namespace).Create(p.ctx, probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	return apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
}
