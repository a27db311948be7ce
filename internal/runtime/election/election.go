// Package election decides, on Kubernetes' Leases, which replica works on which resources.
package election

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/leaderelection"

	"github.com/opwright/opwright/internal/kube/cluster"
	"github.com/opwright/opwright/internal/runtime/health"
)

// Election is one replica's part in it.
type Election struct {
	Client          *cluster.Client
	Problems        *health.Problems
	Namespace, Name string
	// Shards is zero where one leader does all the work.
	Shards int
	// Others wait for Duration after a renewal. The holder goes on for RenewDeadline, which must be less.
	Duration, RenewDeadline time.Duration

	id, identity string
}

// Work serves a shard until ctx ends. The Lease is given up only after it has returned.
type Work func(ctx context.Context, shard int)

// ShardOf is the shard of a resource. Replicas of different versions must agree on it.
func ShardOf(key types.NamespacedName, shards int) int {
	if shards <= 1 {
		return 0
	}
	return int(xxhash.Sum64String(key.Namespace+"/"+key.Name) % uint64(shards))
}

// Run takes part until ctx ends. A Lease that is lost stops its work, and is then sought again.
func (e *Election) Run(ctx context.Context, work Work) {
	host, _ := os.Hostname()
	e.id = strings.ToLower(rand.Text()[:10])
	e.identity = host + "_" + e.id
	logr.FromContextOrDiscard(ctx).Info("Standing for election", "identity", e.identity, "shards", e.Shards)
	if e.Shards > 0 {
		e.divide(ctx, work)
		return
	}
	e.keep(ctx, e.Name, func(ctx context.Context) { work(ctx, 0) })
}

func (e *Election) retryPeriod() time.Duration { return min(2*time.Second, e.RenewDeadline/5) }

func (e *Election) keep(ctx context.Context, name string, work func(context.Context)) {
	wait.UntilWithContext(ctx, func(ctx context.Context) { e.hold(ctx, name, time.Time{}, work) }, tick)
}

var errLost = errors.New("it was not renewed in time")

// hold wins a Lease, works for one term and gives the Lease up. If its last renewal was at lapsed, it is taken at once.
func (e *Election) hold(ctx context.Context, name string, lapsed time.Time, work func(context.Context)) {
	term, end := context.WithCancelCause(ctx)
	defer end(nil)
	// The Lease is renewed while the work winds down.
	electing, resign := context.WithCancel(logr.NewContext(context.WithoutCancel(ctx), logr.Discard()))
	log := logr.FromContextOrDiscard(ctx).WithValues("lease", e.Namespace+"/"+name)
	lock, won, resigned := e.newLock(log, name, lapsed, end), make(chan struct{}), make(chan struct{})
	config := leaderelection.LeaderElectionConfig{
		Name: name, Lock: lock, LeaseDuration: e.Duration, RenewDeadline: e.RenewDeadline, RetryPeriod: e.retryPeriod(),
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(context.Context) { close(won) },
			OnStoppedLeading: func() { end(errLost) },
		},
	}
	go func() {
		defer close(resigned)
		leaderelection.RunOrDie(electing, config)
		// An elector that resigns leaves its metric at 1, and only a new one resets that.
		_, _ = leaderelection.NewLeaderElector(config)
	}()
	select {
	case <-won:
		log.Info("Holding a Lease")
		work(term)
		log.Info("No longer holding a Lease", "because", context.Cause(term).Error())
	case <-term.Done():
	}
	resign()
	<-resigned
	lock.release(context.WithoutCancel(ctx))
}
