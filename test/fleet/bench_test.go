package fleet

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"

	"github.com/opwright/opwright/internal/kube/cluster"
	"github.com/opwright/opwright/internal/runtime/election"
)

// Each benchmark is one long measurement, so they are run with -benchtime=1x.

const (
	mib           = 1 << 20
	fleetPatience = time.Hour
)

// census follows a kind, so that waiting for thousands of objects costs no requests.
type census struct {
	mu     sync.Mutex
	states map[string]sighting
	counts map[string]int
}

type sighting struct {
	state string
	since time.Time
}

func (w *world) census(kind string, state func(*unstructured.Unstructured) string) *census {
	c := &census{states: map[string]sighting{}, counts: map[string]int{}}
	go cluster.NewMirror(cluster.Hooks[string]{
		Reduce: func(object *unstructured.Unstructured) *string { return new(state(object)) },
		Changed: func(key types.NamespacedName, _, after *string) {
			c.mu.Lock()
			defer c.mu.Unlock()
			if before := c.states[key.Name].state; after != nil && *after != before {
				c.counts[before]--
				c.counts[*after]++
				c.states[key.Name] = sighting{*after, time.Now()}
			}
		},
		Health: func() {},
	}).Run(w.Context(), plane.Client, cluster.Source{Ref: w.ref(kind)})
	return c
}

// crowd is a world of many resources, named r0, r1 and so on.
type crowd struct {
	*world
	size int
	// A resource's state in webs is its greeting once it is ready.
	webs, greetings *census
}

const plainSpec = "{greeting: one, port: 80}"

func newCrowd(b *testing.B, runtime string, size int) *crowd {
	c := &crowd{world: newWorld(b, runtime), size: size}
	if runtime == helm {
		c.project = "small"
	}
	workqueue.ParallelizeUntil(b.Context(), 8, size, func(i int) {
		if err := plane.CreateAll(b.Context(), c.ns, "---\n"+webDocument(fmt.Sprint("r", i), plainSpec)); err != nil {
			b.Error(err)
		}
	})
	c.webs = c.census("Web", func(web *unstructured.Unstructured) string {
		if isReady(web) != nil {
			return "not ready"
		}
		return text(web, "spec", "greeting")
	})
	c.greetings = c.census("ConfigMap", func(o *unstructured.Unstructured) string { return text(o, "data", "greeting") })
	return c
}

func (c *crowd) awaitAll() {
	c.within(fleetPatience, func() error {
		c.webs.mu.Lock()
		defer c.webs.mu.Unlock()
		return expect("the number that are ready", c.webs.counts["one"], c.size)
	})
}

// reaches returns when an object came into a state, which it must have done after since.
func (c *crowd) reaches(in *census, name, state string, since time.Time) (at time.Time) {
	c.until(func() error {
		in.mu.Lock()
		defer in.mu.Unlock()
		at = in.states[name].since
		return expect(name+" being in the state "+state, in.states[name].state == state && at.After(since), true)
	})
	return at
}

// edit returns a wait for the edit to be applied and reported.
func (c *crowd) edit(name, greeting string) (applied func() time.Time) {
	began := time.Now()
	c.patch("Web "+name, "{spec: {greeting: %s}}", greeting)
	return func() time.Time { return c.reaches(c.webs, name, greeting, began) }
}

// usage is the operator's CPU time and its peak resident memory.
func (r *replica) usage() (seconds, mebibytes float64) {
	p, err := procfs.NewProc(r.process().PID())
	r.w.must(err)
	stat, err := p.Stat()
	r.w.must(err)
	status, err := p.NewStatus()
	r.w.must(err)
	return stat.CPUTime(), float64(status.VmHWM) / mib
}

// slowly waits without scraping the metrics so often that it shows in the operator's usage.
func (r *replica) slowly(series string, atLeast int) {
	r.w.within(fleetPatience, func() error {
		time.Sleep(2 * time.Second)
		return expect(fmt.Sprint(series, " reaching ", atLeast), r.metric(series) >= float64(atLeast), true)
	})
}

func BenchmarkHelmFleet(b *testing.B) {
	for _, size := range []int{200, 2000, 10000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			c := newCrowd(b, helm, size)
			r, began := c.newReplica("--reconcile-period=1m", "--max-concurrent-reconciles=8"), time.Now()
			// This is what the operator sets for itself in a container of 256 MiB.
			r.env = []string{"GOMEMLIMIT=204MiB"}
			r.start()
			c.awaitAll()
			seconds, memory := r.usage()
			b.ReportMetric(time.Since(began).Seconds(), "install-s")
			b.ReportMetric(seconds, "install-cpu-s")
			b.ReportMetric(memory, "install-MiB")
			b.ReportMetric(float64(len(r.writes()))/float64(size), "writes/resource")
			c.restartQuietly(b, r)
			c.restartWithEdits(b, r)
		})
	}
}

func (c *crowd) restartQuietly(b *testing.B, r *replica) {
	r.stop()
	before, began := len(r.writes()), time.Now()
	r.start()
	r.slowly(`opwright_passes_total{cause="start-up"`, c.size)
	seconds, memory := r.usage()
	b.ReportMetric(time.Since(began).Seconds(), "restart-s")
	b.ReportMetric(seconds, "restart-cpu-s")
	b.ReportMetric(memory, "restart-MiB")
	b.ReportMetric(float64(len(r.writes())-before), "restart-writes")
}

// restartWithEdits makes one edit as the process starts, and one while its start-up passes are queued.
func (c *crowd) restartWithEdits(b *testing.B, r *replica) {
	r.stop()
	r.flags = append(r.flags, logListings...)
	began := time.Now()
	r.start()
	early := c.edit("r1", "early")()
	sent := time.Now()
	b.ReportMetric(c.edit("r2", "late")().Sub(sent).Seconds(), "late-edit-s")
	b.ReportMetric(r.metric("workqueue_depth"), "still-queued")
	b.ReportMetric(r.lastListing("").Ts.Sub(began).Seconds(), "synced-s")
	b.ReportMetric(early.Sub(began).Seconds(), "early-edit-s")
}

// BenchmarkHelmDriftRepair times each repair from before the foreign write is sent until a watch shows it undone.
func BenchmarkHelmDriftRepair(b *testing.B) {
	c := newCrowd(b, helm, 1000)
	c.newReplica("--reconcile-period=1m").start()
	c.awaitAll()
	var times []time.Duration
	for _, i := range rand.New(rand.NewPCG(*seed, 0)).Perm(c.size) {
		name, began := fmt.Sprint("r", i), time.Now()
		c.patch("ConfigMap "+name, "{data: {greeting: tampered}}")
		times = append(times, c.reaches(c.greetings, name, "one", began).Sub(began))
		// The samples then span a round of periodic passes.
		time.Sleep(50 * time.Millisecond)
	}
	slices.Sort(times)
	for unit, rank := range map[string]int{"p50-ms": len(times) / 2, "p99-ms": len(times) * 99 / 100, "max-ms": len(times) - 1} {
		b.ReportMetric(times[rank].Seconds()*1000, unit)
	}
}

// BenchmarkAnsibleQueue times new resources until their first task's write, while 500 or more wait for their start-up run.
func BenchmarkAnsibleQueue(b *testing.B) {
	c := newCrowd(b, ansible, 540)
	r := c.newReplica()
	// A restart queues every resource, whether or not it has had a run, so the first life is cut short.
	for range 2 {
		r.stop()
		r.start()
		c.until(func() error {
			return expect("runs having ended", r.metric("ansible_operator_reconciles_count") >= 4, true)
		})
	}
	secrets := c.census("Secret", func(*unstructured.Unstructured) string { return "made" })
	var slowest time.Duration
	for i := range 5 {
		name, began := fmt.Sprint("new", i), time.Now()
		c.web(name, plainSpec)
		slowest = max(slowest, c.reaches(secrets, name, "made", began).Sub(began))
	}
	b.ReportMetric(slowest.Seconds(), "slowest-first-write-s")
	b.ReportMetric(r.metric("workqueue_depth"), "still-queued")
}

// BenchmarkFailover kills one of three replicas, and times until an edit has been applied in every shard.
func BenchmarkFailover(b *testing.B) {
	const shards = 12
	c := newCrowd(b, helm, 1000)
	for range 3 {
		c.newReplica(c.electing(fmt.Sprint("--shards=", shards))...).start()
	}
	c.divide([]int{4, 4, 4}, c.replicas...)
	c.awaitAll()
	var slowest time.Duration
	for round, victim := range c.replicas {
		c.divide([]int{4, 4, 4}, c.replicas...)
		began := time.Now()
		victim.kill()
		for _, applied := range c.editEachShard(shards, fmt.Sprint("round", round)) {
			slowest = max(slowest, applied().Sub(began))
		}
		victim.start()
	}
	c.divide([]int{4, 4, 4}, c.replicas...)
	c.must(c.overlaps(shards))
	b.ReportMetric(slowest.Seconds(), "slowest-failover-s")
}

func (c *crowd) editEachShard(shards int, greeting string) map[int]func() time.Time {
	edits := map[int]func() time.Time{}
	for i := range c.size {
		name := fmt.Sprint("r", i)
		if shard := election.ShardOf(types.NamespacedName{Namespace: c.ns, Name: name}, shards); edits[shard] == nil {
			edits[shard] = c.edit(name, greeting)
		}
	}
	return edits
}
