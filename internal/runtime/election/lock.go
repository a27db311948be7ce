package election

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/opwright/opwright/internal/kube/cluster"
)

// lock is a Lease for one term, which it ends as soon as another replica may hold it.
//
// The elector alone would not do: it counts from a renewal's reply, however late that is, and works on after it has seen a new holder.
type lock struct {
	*resourcelock.LeaseLock
	election *Election
	log      logr.Logger
	lapsed   time.Time
	end      context.CancelCauseFunc

	// expiry is nil until the Lease is won.
	expiry *time.Timer
	// mayHold is true once a write was sent, since its reply can be lost.
	mayHold bool
}

func (e *Election) newLock(log logr.Logger, name string, lapsed time.Time, end context.CancelCauseFunc) *lock {
	return &lock{election: e, log: log, lapsed: lapsed, end: end, LeaseLock: &resourcelock.LeaseLock{
		LeaseMeta: metav1.ObjectMeta{Namespace: e.Namespace, Name: name}, Client: e.Client.Coordination,
		LockConfig: resourcelock.ResourceLockConfig{Identity: e.identity},
	}}
}

func (l *lock) Get(ctx context.Context) (record *resourcelock.LeaderElectionRecord, raw []byte, err error) {
	err = l.request(ctx, "get", func(ctx context.Context) (err error) {
		record, raw, err = l.LeaseLock.Get(ctx)
		return err
	})
	switch {
	case err != nil || record.HolderIdentity == l.Identity():
	case l.expiry != nil:
		l.end(fmt.Errorf("it has passed to %q", record.HolderIdentity))
	case !l.lapsed.IsZero() && record.RenewTime.Time.Equal(l.lapsed):
		// The watch has waited out this very renewal, which spares the elector a wait of its own.
		record.HolderIdentity = ""
	}
	return record, raw, err
}

func (l *lock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, "create", func(ctx context.Context) error { return l.LeaseLock.Create(ctx, record) })
}

func (l *lock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, "update", func(ctx context.Context) error { return l.LeaseLock.Update(ctx, record) })
}

func (l *lock) write(ctx context.Context, verb string, send func(context.Context) error) error {
	until := time.Now().Add(l.election.RenewDeadline)
	l.mayHold = true
	if err := l.request(ctx, verb, send); err != nil {
		return err
	}
	if l.expiry != nil {
		l.expiry.Stop()
	}
	l.expiry = time.AfterFunc(time.Until(until), func() { l.end(errLost) })
	return nil
}

// request leaves time for another attempt if this one hangs.
func (l *lock) request(ctx context.Context, verb string, send func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, l.election.RenewDeadline/2)
	defer cancel()
	err := send(ctx)
	l.report(verb, err)
	return err
}

// report shows in /readyz what trying again will not cure. Only a create says that the namespace is missing.
func (l *lock) report(verb string, err error) {
	if verb == "get" && err == nil {
		// Someone has created it.
		l.election.Problems.Set("create leases", nil)
	}
	if err == nil || cluster.IsTransient(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) && verb != "create" {
		l.election.Problems.Set(verb+" leases", nil)
		return
	}
	err = fmt.Errorf("cannot %s the Lease %s: %w", verb, l.Describe(), cmp.Or(cluster.MissingPermission(err), err))
	if l.election.Problems.Set(verb+" leases", err) {
		l.log.Info("Not ready, and trying again", "problem", err.Error())
	}
}

// release spares the next holder the wait. If it fails, the Lease runs out.
func (l *lock) release(ctx context.Context) {
	if !l.mayHold {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, l.election.RenewDeadline/2)
	defer cancel()
	_ = cluster.RetryOnConflict(func() error {
		record, _, err := l.LeaseLock.Get(ctx)
		if err != nil || record.HolderIdentity != l.Identity() {
			return err
		}
		record.HolderIdentity, record.LeaseDurationSeconds = "", 1
		return l.LeaseLock.Update(ctx, *record)
	})
}
