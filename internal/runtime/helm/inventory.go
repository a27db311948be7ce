package helm

import (
	"cmp"
	"errors"
	"slices"

	helmrelease "helm.sh/helm/v4/pkg/release/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/opwright/opwright/internal/chart/generated"
	"github.com/opwright/opwright/internal/chart/manifest"
	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/cluster"
	"github.com/opwright/opwright/internal/kube/status"
	"github.com/opwright/opwright/internal/runtime/helm/records"
)

// inventory is what there is to uninstall. It is taken once, since the records may be gone at any moment.
type inventory struct {
	// hooks is the revision whose delete hooks run.
	hooks *revision
	// deployed objects are the release's by Helm's marks. The others were only ever attempted, or are
	// hooks, and may be someone's that we never took over: they are deleted only with the resource's own marks.
	deployed, attempted, last []kube.Ref
	// untouchable says that the release of this name is someone else's, or has been orphaned.
	untouchable bool
	failure     *records.Failure
}

var errForeign = errors.New("the release is someone else's")

// takeInventory gathers the release's objects from all that may still know them.
func (u *uninstaller) takeInventory() (*inventory, error) {
	p := u.pass
	k, _, err := u.history.summarize()
	if err != nil && (cluster.MissingPermission(err) == nil || p.wasDeployed()) {
		return nil, err
	} else if err != nil {
		// Without the right to read records, nothing can have been installed.
		return &inventory{untouchable: true}, nil
	}
	latest, err := u.loadForRemoval(k.latest)
	var current *revision
	if err == nil {
		current, err = u.loadForRemoval(k.deployed)
	}
	if errors.Is(err, errForeign) {
		return &inventory{untouchable: true}, nil
	} else if err != nil {
		return nil, err
	}
	if current == nil && p.wasDeployed() {
		if current, err = u.renderAfresh(); err != nil {
			return nil, err
		}
	}
	if orphaned, err := u.wasOrphaned(cmp.Or(current, latest)); orphaned || err != nil {
		return &inventory{untouchable: true}, err
	}
	hooks, err := u.deleteHooks(current)
	if err != nil {
		return nil, err
	}
	stock := &inventory{hooks: hooks, deployed: current.refs(), attempted: latest.refs()}
	if last := u.backend.known; last != nil && last.owned {
		stock.deployed = without(slices.AppendSeq(stock.deployed, last.refs), nil)
	}
	for _, object := range slices.Concat(current.state().Prune, latest.state().Prune) {
		stock.attempted = append(stock.attempted, object.Ref)
	}
	stock.attempted = without(stock.attempted, stock.deployed)
	// These go last, since the delete hooks may be among them.
	stock.last = without(slices.Concat(hookRefs(p, latest), hookRefs(p, current), notedOutside(p)), nil)
	return stock, nil
}

// loadForRemoval gives nil for a record that is gone or damaged, which must not keep the resource from being deleted.
func (u *uninstaller) loadForRemoval(number int) (*revision, error) {
	if number == 0 {
		return nil, nil
	}
	record, err := u.history.store.Load(u.pass.ctx, number)
	if record == nil {
		return nil, client.IgnoreNotFound(err)
	}
	if claimed, other := u.pass.Owner.Claim(&record.Meta); other != "" || !claimed && !u.pass.wasDeployed() {
		return nil, errForeign
	}
	if errors.Is(err, records.ErrUnreadable) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if _, err := u.history.checkOwner(record); err != nil {
		return nil, errForeign
	}
	v := &revision{Record: record}
	return u.usable(v, v.resolveStored(u.pass))
}

// wasOrphaned recognizes `--cascade=orphan` after the garbage collector has acted on it, and has taken away its finalizer.
// All that then shows is that nothing refers to the resource any more.
func (u *uninstaller) wasOrphaned(v *revision) (bool, error) {
	if v == nil {
		return false, nil
	}
	if claimed, _ := u.pass.Owner.Claim(&v.Meta); claimed {
		return false, nil
	}
	// The helm CLI also drops a record's references, but it drops the state with them and leaves the objects' alone.
	if v.State != nil {
		return true, nil
	}
	orphaned := false
	for _, t := range v.targets {
		if !slices.ContainsFunc(t.object.GetOwnerReferences(), u.pass.Owner.Is) {
			continue
		}
		live, err := u.pass.find(t.ref)
		if err != nil {
			return false, err
		}
		if live != nil && slices.ContainsFunc(live.GetOwnerReferences(), u.pass.Owner.Is) {
			return false, nil
		}
		orphaned = orphaned || live != nil && !isKept(live)
	}
	return orphaned, nil
}

// deleteHooks returns the revision whose delete hooks run. Where a record's cannot be believed, those of today's chart stand in.
func (u *uninstaller) deleteHooks(current *revision) (*revision, error) {
	none := &revision{output: &manifest.Output{}}
	if current == nil {
		return none, nil
	}
	err := u.vouchForDeleteHooks(current)
	if err == nil || isInterruption(err) {
		return current, err
	}
	fresh, err := u.renderAfresh()
	if fresh != nil {
		fresh, err = u.usable(fresh, u.vouchForDeleteHooks(fresh))
	}
	return cmp.Or(fresh, none), err
}

func (u *uninstaller) vouchForDeleteHooks(v *revision) error {
	hooks := slices.Concat(v.output.Hooks(helmrelease.HookPreDelete), v.output.Hooks(helmrelease.HookPostDelete))
	objects, err := guardedObjects(u.pass, &manifest.Output{Documents: hooks})
	for i := 0; i < len(objects) && err == nil; i++ {
		err = u.pass.vouch(v, objects[i].Ref, objects[i].Rendered, false)
	}
	return err
}

// renderAfresh stands in for records that are gone. The objects that it names are still deleted only if they are ours.
func (u *uninstaller) renderAfresh() (*revision, error) {
	in, err := u.pass.inputs()
	if err != nil {
		return u.usable(nil, err)
	}
	g, err := newRendering(u.pass, in, in.values, 1, true)
	if err != nil {
		return u.usable(nil, err)
	}
	result, err := g.resolve(generated.Request{Prior: u.drafter.livePrior()})
	if err != nil {
		return u.usable(nil, err)
	}
	verdicts, err := g.checkReach(result.Output, result.Draws)
	if err != nil {
		return u.usable(nil, err)
	}
	v := &revision{output: result.Output, Record: &records.Record{Release: &helmrelease.Release{Info: &helmrelease.Info{}}}}
	v.verdicts = verdicts
	return u.usable(v, v.resolve(u.pass, true))
}

func (u *uninstaller) usable(v *revision, err error) (*revision, error) {
	if err != nil && !isInterruption(err) {
		u.pass.Warn("UninstallDegraded", "Uninstalling by owner marks alone, with no hooks: %s",
			status.Shorten(u.pass.clean(err).Error()))
		return nil, nil
	}
	return v, err
}
