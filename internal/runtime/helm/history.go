package helm

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"helm.sh/helm/v4/pkg/release/common"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/runtime/helm/records"
)

// known is the gist of the release's records. While they do not change, it spares a pass all requests.
type known struct {
	stamp            string
	latest, deployed int       // revisions, or zero
	uid              types.UID // of the deployed revision's record
	// ours is false for a release of the helm CLI that is not adopted yet.
	ours bool
	// basis has no inputs until the deployed revision is adopted.
	basis   records.Basis
	failure *records.Failure
	objects []*watched
	outside []kube.Ref
}

func (k *known) refs(yield func(kube.Ref) bool) {
	for _, w := range k.objects {
		if !yield(w.ref) {
			return
		}
	}
}

func summarize(history []records.Summary) *known {
	k := &known{}
	for _, entry := range history {
		if k.latest = entry.Revision; entry.Deployed {
			k.deployed, k.uid = entry.Revision, entry.UID
			k.stamp += entry.Version + " "
		}
	}
	if len(history) > 0 {
		k.stamp += history[len(history)-1].Version
	}
	return k
}

// catchUp finishes whatever the records show to be under way, and then learns what they say.
func (r *run) catchUp() error {
	for {
		history, err := r.store.History(r.ctx)
		if err != nil {
			return err
		}
		k := summarize(history)
		if k.latest == 0 && (r.known == nil || r.known.latest > 0) {
			r.known = k
		}
		if r.known != nil && r.known.stamp == k.stamp {
			return nil
		}
		latest, err := r.load(k.latest)
		if err == nil {
			err = r.checkOwner(latest.Record)
		}
		switch state := latest.state(); {
		case err != nil:
		case latest.Status().IsPending() && state.Operation != nil:
			err = r.proceed(latest)
		case latest.Status().IsPending() || latest.Status() == common.StatusUninstalling:
			err = r.awaitOtherClient(latest)
		case state.Failure != nil && state.Failure.RollBack && k.deployed > 0:
			err = r.rollBack(latest, k.deployed)
		default:
			return r.learn(k, history, latest)
		}
		if err != nil {
			return err
		}
	}
}

func (r *run) checkOwner(record *records.Record) error {
	ours, other := r.Owner.Claim(&record.Meta)
	if other != "" {
		return fmt.Errorf("duplicate release name: the release %s belongs to %s, give this resource another name", r.Owner.Name, other)
	}
	// A resource's own release may follow its chart through a change of name.
	if !ours && record.ChartName() != r.feed.Value {
		return fmt.Errorf("duplicate release name: the release %s was made from the chart %s, not %s: give this resource another name",
			r.Owner.Name, record.ChartName(), r.feed.Value)
	}
	return nil
}

// owns reports whether the release has been taken over. The helm CLI drops owner references when it writes.
func (r *run) owns(record *records.Record) bool {
	ours, _ := r.Owner.Claim(&record.Meta)
	return ours || r.wasDeployed()
}

// awaitOtherClient leaves a helm command to finish, but not for ever.
func (r *run) awaitOtherClient(latest *revision) error {
	due := latest.Meta.CreationTimestamp.Add(r.hookTimeout)
	if latest.Status() == common.StatusUninstalling {
		due = latest.Release.Info.Deleted.Add(r.hookTimeout)
	}
	// Only Operator SDK adds our reference without our state, and it has been replaced.
	if ours, _ := r.Owner.Claim(&latest.Meta); !ours && time.Now().Before(due) {
		r.recheckAt(due)
		return waiting{"ReleaseBusy", fmt.Sprintf("revision %d is %s by another helm client", latest.Release.Version, latest.Status())}
	}
	r.Warn("Interrupted", "Revision %d was left %s", latest.Release.Version, latest.Status())
	latest.Release.SetStatus(common.StatusFailed, "Interrupted")
	return r.store.Save(r.ctx, latest.Record)
}

func (r *run) learn(k *known, history []records.Summary, latest *revision) error {
	k.failure, k.ours = latest.state().Failure, r.owns(latest.Record)
	if k.deployed > 0 {
		current, err := r.load(k.deployed)
		if err == nil {
			err = r.aim(current)
		}
		if err != nil {
			return err
		}
		k.basis, k.outside = current.state().Basis, r.outside(current)
		for _, t := range current.targets {
			k.objects = append(k.objects, t.watched)
		}
	}
	if k.ours {
		if err := r.tidy(k, history); err != nil {
			return err
		}
	}
	r.known = k
	return nil
}

// tidy leaves one deployed revision that refers to this very resource, and a bounded history.
func (r *run) tidy(k *known, history []records.Summary) error {
	for _, entry := range history {
		if !entry.Deployed {
			continue
		}
		old, err := r.load(entry.Revision)
		if errors.Is(err, records.ErrUnreadable) {
			continue
		} else if err != nil {
			return err
		}
		if entry.Revision != k.deployed {
			old.Release.Info.Status, old.State = common.StatusSuperseded, nil
		} else if old.State == nil || slices.ContainsFunc(old.Meta.OwnerReferences, func(o metav1.OwnerReference) bool { return o.UID == r.Owner.UID }) {
			continue
		}
		if err := r.store.Save(r.ctx, old.Record); err != nil {
			return err
		}
	}
	if err := r.store.Trim(r.ctx, r.maxHistory); err != nil {
		return err
	}
	history, err := r.store.History(r.ctx)
	k.stamp = summarize(history).stamp
	return err
}
