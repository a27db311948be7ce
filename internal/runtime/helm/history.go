package helm

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"helm.sh/helm/v4/pkg/release/common"
	helmrelease "helm.sh/helm/v4/pkg/release/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/runtime/helm/records"
)

// known is the gist of the release's records. While they do not change, it spares a pass all requests.
type known struct {
	// stamp stands for the records, and for the API versions that their objects were resolved to.
	stamp string
	// provisional says that a kind is not served, so its objects must be resolved again at each pass.
	provisional bool

	latest, deployed int       // revisions, or zero
	uid              types.UID // of the deployed revision's record
	progress         progress
	abandonedAt      time.Time
	owned, tidied    bool
	lingering        bool
	failure          *records.Failure
	// generated is the digest of the generated values that the next attempt starts from.
	generated string

	// inspected says that this process has been through the deployed objects.
	// What is added to them after that is drift like any other.
	inspected bool

	// The rest is the deployed revision's, and is set only while nothing is under way.
	basis     records.Basis
	inherited bool
	prunes    bool
	objects   []*watched
	outside   []kube.Ref
}

func (k *known) refs(yield func(kube.Ref) bool) {
	for _, w := range k.objects {
		if !yield(w.ref) {
			return
		}
	}
}

// history reads and writes a release's revisions during one pass.
type history struct {
	pass   *pass
	store  records.Store
	loaded map[int]*revision
	known  *known
}

func newHistory(p *pass, last *known) *history {
	if last != nil && last.provisional {
		last.stamp = "provisional"
	}
	return &history{
		pass: p, known: last, loaded: map[int]*revision{},
		store: records.Store{Client: p.Client, Dependents: p.Dependents, Owner: p.Owner},
	}
}

// load reads a revision once per pass. Zero gives nil.
func (h *history) load(number int) (*revision, error) {
	if number == 0 || h.loaded[number] != nil {
		return h.loaded[number], nil
	}
	record, err := h.store.Load(h.pass.ctx, number)
	if err != nil {
		return nil, err
	}
	h.loaded[number] = &revision{Record: record}
	return h.loaded[number], nil
}

// resolved is load with the revision's targets.
func (h *history) resolved(number int) (*revision, error) {
	v, err := h.load(number)
	if v == nil || v.targets != nil {
		return v, err
	}
	if err := v.resolveStored(h.pass); err != nil {
		return nil, err
	}
	// What earlier passes have learned of the deployed objects is not all in the record.
	if k := h.known; k != nil && k.deployed == number && k.uid == v.Meta.UID {
		targets := v.byID()
		for _, w := range k.objects {
			if t := targets[w.ref.ID()]; t != nil && t.ref == w.ref {
				t.watched = w
			}
		}
	}
	return v, nil
}

// save stores a revision. In a preview it only remembers it.
func (h *history) save(v *revision) error {
	if h.pass.DryRun {
		h.known.stamp, v.Meta.OwnerReferences = "changed in a preview", h.pass.Owner.Adopt(v.Meta.OwnerReferences)
	} else if err := h.store.Save(h.pass.ctx, v.Record); err != nil {
		// What is in memory is now ahead of what is stored.
		delete(h.loaded, v.Release.Version)
		return err
	}
	h.loaded[v.Release.Version] = v
	return nil
}

// summarize gives what the records' labels say.
func (h *history) summarize() (*known, []records.Summary, error) {
	summaries, err := h.store.History(h.pass.ctx)
	k := &known{stamp: fmt.Sprint(h.pass.Client.MappingsChanged())}
	for i, entry := range summaries {
		k.latest = entry.Revision
		if entry.Deployed {
			k.deployed, k.uid = entry.Revision, entry.UID
		}
		if entry.Deployed || i == len(summaries)-1 {
			k.stamp += " " + entry.Version
		}
	}
	return k, summaries, err
}

// refresh brings known up to date. It reads records only if they have changed.
func (h *history) refresh() error {
	k, summaries, err := h.summarize()
	if err != nil || h.known != nil && h.known.stamp == k.stamp {
		return err
	}
	for _, entry := range summaries {
		if v := h.loaded[entry.Revision]; v != nil && v.Meta.ResourceVersion != entry.Version {
			delete(h.loaded, entry.Revision)
		}
	}
	if k.latest > 0 {
		if err := h.learnLatest(k); err != nil {
			return err
		}
	}
	sameDeployed := h.known != nil && h.known.uid == k.uid
	k.inspected = sameDeployed && h.known.inspected
	if k.progress == finished && k.deployed > 0 {
		if err := h.learnDeployed(k); err != nil {
			return err
		}
	} else if sameDeployed {
		// An operation starts from these objects, so what is known of them is carried along.
		k.objects = h.known.objects
	}
	h.known = k
	return nil
}

func (h *history) learnLatest(k *known) error {
	latest, err := h.load(k.latest)
	if err != nil {
		return err
	}
	claimed, err := h.checkOwner(latest.Record)
	if err != nil {
		return err
	}
	state := latest.state()
	// The helm CLI drops owner references when it writes, so the status counts too.
	k.owned, k.failure, k.lingering = claimed || h.pass.wasDeployed(), state.Failure, len(state.Lingering) > 0
	k.generated = latest.generated().Digest()
	switch {
	case state.Operation != nil && latest.Status().IsPending():
		k.progress = pending
	case state.Operation != nil:
		k.progress = failedUnclean
	case latest.Status().IsPending() || latest.Status() == common.StatusUninstalling:
		k.progress, k.abandonedAt = foreignPending, latest.Meta.CreationTimestamp.Add(h.pass.kind.hookTimeout)
		if latest.Status() == common.StatusUninstalling {
			k.abandonedAt = latest.Release.Info.Deleted.Add(h.pass.kind.hookTimeout)
		}
		// Only Operator SDK adds our reference without our state, and it has been replaced.
		if claimed {
			k.abandonedAt = time.Time{}
		}
	}
	return nil
}

func (h *history) learnDeployed(k *known) error {
	current, err := h.resolved(k.deployed)
	if err != nil {
		return err
	}
	state := current.state()
	claimed, _ := h.pass.Owner.Claim(&current.Meta)
	k.owned, k.basis, k.prunes, k.outside = k.owned || claimed, state.Basis, len(state.Prune) > 0, outsideRefs(h.pass, current)
	k.inherited = current.State == nil || state.Inherited
	for _, t := range current.targets {
		k.objects, k.provisional = append(k.objects, t.watched), k.provisional || t.unserved
	}
	return nil
}

// checkOwner refuses a release that is someone else's, and reports whether the record is marked as this resource's.
func (h *history) checkOwner(record *records.Record) (claimed bool, err error) {
	name, chart := h.pass.Owner.Name, h.pass.marks.chart
	claimed, other := h.pass.Owner.Claim(&record.Meta)
	if other != "" {
		return false, fmt.Errorf("duplicate release name: the release %s belongs to %s, give this resource another name", name, other)
	}
	// A resource's own release may follow its chart through a change of name.
	if !claimed && record.ChartName() != chart {
		return false, fmt.Errorf("duplicate release name: the release %s was made from the chart %s, not %s: give this resource another name",
			name, record.ChartName(), chart)
	}
	return claimed, nil
}

func (h *history) isUntidy() (bool, error) {
	saved, err := h.store.HasGenerated(h.pass.ctx, h.known.generated)
	return h.known.latest > 0 && (!saved || !h.known.tidied), err
}

// tidy leaves a copy of the generated values, one deployed revision that refers to this very resource, and a bounded history.
func (h *history) tidy() error {
	latest, err := h.load(h.known.latest)
	if err != nil {
		return err
	}
	if err := h.store.SaveGenerated(h.pass.ctx, latest.generated()); err != nil {
		return err
	}
	h.known.generated = latest.generated().Digest()
	err = h.rewrite(func(entry records.Summary) bool { return entry.Deployed }, func(v *revision) bool {
		if v.Release.Version != h.known.deployed {
			v.Release.Info.Status, v.State = common.StatusSuperseded, nil
			v.Release.ApplyMethod = string(helmrelease.ApplyMethodClientSideApply)
			return true
		}
		return v.State != nil && !slices.ContainsFunc(v.Meta.OwnerReferences, func(o metav1.OwnerReference) bool {
			return o.UID == h.pass.Owner.UID
		})
	})
	if err != nil {
		return err
	}
	if err := h.store.Trim(h.pass.ctx, h.pass.kind.maxHistory); err != nil {
		return err
	}
	now, _, err := h.summarize()
	if err == nil && now.latest == h.known.latest {
		h.known.stamp, h.known.tidied = now.stamp, true
	}
	return err
}

// markClientSide has `helm rollback` to any earlier revision patch the objects.
// A server-side apply would conflict with our writes.
func (h *history) markClientSide() error {
	return h.rewrite(func(entry records.Summary) bool { return entry.Revision < h.known.deployed }, func(v *revision) bool {
		serverSide := v.Release.ApplyMethod == string(helmrelease.ApplyMethodServerSideApply)
		v.Release.ApplyMethod = string(helmrelease.ApplyMethodClientSideApply)
		return serverSide
	})
}

// rewrite stores those of the selected revisions for which edit reports a change. It passes over a damaged one.
func (h *history) rewrite(selects func(records.Summary) bool, edit func(*revision) bool) error {
	summaries, err := h.store.History(h.pass.ctx)
	if err != nil {
		return err
	}
	for _, entry := range summaries {
		if !selects(entry) {
			continue
		}
		v, err := h.load(entry.Revision)
		if err == nil && edit(v) {
			err = h.save(v)
		}
		if err != nil && !errors.Is(err, records.ErrUnreadable) {
			return err
		}
	}
	return nil
}

// amend stores a change to the deployed revision's state that known has taken in already, so that nothing is read again.
func (h *history) amend(current *revision) error {
	before, _, err := h.summarize()
	if err != nil {
		return err
	}
	if err := h.save(current); err != nil {
		h.known.stamp = "not stored"
		return err
	}
	after, _, err := h.summarize()
	if err == nil && before.stamp == h.known.stamp && after.latest == before.latest {
		h.known.stamp = after.stamp
	}
	return err
}
