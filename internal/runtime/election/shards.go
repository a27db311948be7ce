package election

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/wait"
)

// tick is how often the watched Leases are looked at, which costs no request.
const tick = 200 * time.Millisecond

var (
	errRebalanced = errors.New("other replicas take over")
	errTaken      = errors.New("another replica has it")
)

// claim is this replica's bid for a shard, and then its term.
type claim struct {
	ctx   context.Context
	end   context.CancelCauseFunc
	since time.Time
	// confirm lets the work begin.
	confirm func()
	done    chan struct{}
}

// divider keeps this replica's number of shards at its quota. There is no plan of who takes which: the Leases settle that.
type divider struct {
	*Election
	work    Work
	claims  map[int]*claim
	running sync.WaitGroup
	rival   string
}

func (e *Election) divide(ctx context.Context, work Work) {
	d, mirror := &divider{Election: e, work: work, claims: map[int]*claim{}}, e.watch(ctx)
	d.running.Go(func() {
		e.keep(ctx, e.replicaName(), func(term context.Context) { <-term.Done() })
		e.strike(context.WithoutCancel(ctx), e.replicaName(), nil)
	})
	d.running.Go(func() {
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			for _, gone := range e.call(mirror).departed {
				e.strike(ctx, gone.name, &gone.version)
			}
		}, e.Duration)
	})
	wait.JitterUntilWithContext(ctx, func(ctx context.Context) { d.balance(ctx, e.call(mirror)) }, tick, 0.5, true)
	d.running.Wait()
}

func (d *divider) balance(ctx context.Context, r roll) {
	if r.rival != "" && d.rival == "" {
		logr.FromContextOrDiscard(ctx).Info("Waiting for the replicas that have another --shards to stop", "lease", r.rival)
	}
	d.rival = r.rival
	spare := r.quota(d.replicaName(), d.Shards)
	var own, free []int
	// In an order of its own, a replica seldom bids against another.
	for _, shard := range rand.Perm(d.Shards) {
		switch l, c := r.shards[d.shardName(shard)], d.open(shard); {
		case c != nil:
			spare -= d.review(c, l, r, spare)
		case l.holder == d.identity:
			own = append(own, shard)
		case !l.live(r.at):
			free = append(free, shard)
		}
	}
	for _, shard := range append(own, free...)[:min(spare, len(own)+len(free))] {
		d.bid(ctx, shard, r.shards[d.shardName(shard)].renewed)
	}
}

// open returns the claim on a shard, unless there is none or it has wound down.
func (d *divider) open(shard int) *claim {
	if c := d.claims[shard]; c != nil {
		select {
		case <-c.done:
			delete(d.claims, shard)
		default:
		}
	}
	return d.claims[shard]
}

// review ends or confirms a claim, and returns how much of the quota it uses.
func (d *divider) review(c *claim, l lease, r roll, spare int) int {
	switch {
	case c.ctx.Err() != nil:
		return 0
	case l.holder != d.identity && l.live(r.at):
		c.end(errTaken)
		return 0
	case r.rival != "":
		c.end(fmt.Errorf("the holder of %s has another --shards", r.rival))
		return 0
	case spare == 0:
		c.end(errRebalanced)
		return 0
	case l.holder == d.identity && l.seen.After(c.since):
		// A watch keeps the order of writes. Having shown ours, it has shown any rival's before it.
		c.confirm()
	}
	return 1
}

func (d *divider) bid(ctx context.Context, shard int, lapsed time.Time) {
	confirmed := make(chan struct{})
	c := &claim{since: time.Now(), confirm: sync.OnceFunc(func() { close(confirmed) }), done: make(chan struct{})}
	c.ctx, c.end = context.WithCancelCause(ctx)
	d.claims[shard] = c
	d.running.Go(func() {
		defer close(c.done)
		defer c.end(nil)
		d.hold(c.ctx, d.shardName(shard), lapsed, func(term context.Context) {
			select {
			case <-confirmed:
				d.work(term, shard)
			case <-term.Done():
			}
		})
	})
}
