package election

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/opwright/opwright/internal/cluster"
)

// lock is a Lease for one term, which it ends as soon as another replica may hold it.
//
// The elector alone would not do: it counts from a renewal's reply, however late that is, and works on after it has seen a new holder.
type lock struct {
	*resourcelock.LeaseLock
	election *Election
	lapsed   time.Time
	end      context.CancelCauseFunc

	// expiry is nil until the Lease is won.
	expiry *time.Timer
	// mayHold is true once a write was sent, since its reply can be lost.
	mayHold bool
}

func (e *Election) newLock(name string, lapsed time.Time, end context.CancelCauseFunc) *lock {
	return &lock{election: e, lapsed: lapsed, end: end, LeaseLock: &resourcelock.LeaseLock{
		LeaseMeta: metav1.ObjectMeta{Namespace: e.Namespace, Name: name}, Client: e.Client.Typed.CoordinationV1(),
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
	l.election.Problems.Set(verb+" leases", cluster.MissingPermission(err))
	return err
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
