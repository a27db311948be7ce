package fleet

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/opwright/opwright/internal/runtime/election"
)

const outage = 15 * time.Second

func (r *replica) shards() int { return int(r.metric("opwright_shards")) }

func (r *replica) holds(shards int) {
	r.w.Helper()
	r.w.until(func() error { return expect("the number of shards of "+r.name, r.shards(), shards) })
}

// divide waits until the replicas hold these numbers of shards, in any order.
func (w *world) divide(want []int, replicas ...*replica) {
	w.Helper()
	w.until(func() error {
		var got []int
		for _, r := range replicas {
			got = append(got, r.shards())
		}
		return expect("the division", slices.Sorted(slices.Values(got)), want)
	})
}

func TestOutageEndsNoProcess(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{"one leader": nil, "shards": {"--shards=2"}} {
		t.Run(name, func(t *testing.T) {
			onEachRuntime(t, func(w *world) {
				r, a := w.start(w.electing(flags...)...), w.install("a")
				lift := r.proxy.partition()
				injected.add(w, "15 s outage")
				a.greet("two")
				time.Sleep(outage)
				r.holds(0)
				lift()
				a.survives()
			})
		})
	}
}

func TestLostLeadership(t *testing.T) {
	onEachRuntime(t, func(w *world) {
		r, a := w.start(w.electing()...), w.install("a")
		if w.runtime == ansible {
			w.patch("Web a", "{spec: {linger: 3600}}")
			w.until(func() error { return expect("a task being under way", r.runsCommand("sleep"), true) })
		}
		w.patch("Lease "+w.ns, "{spec: {holderIdentity: usurper, leaseDurationSeconds: 3600}}")
		injected.add(w, "leadership lost")
		r.holds(0)
		w.must(expect("a task being under way", r.runsCommand("sleep"), false))
		before := r.metric("opwright_passes_total")
		w.patch("Web a", "{spec: {linger: null}}")
		a.greet("two")
		w.until(func() error { return expect("the resources held", r.metric("resource_created_at_seconds"), 0) })
		w.must(expect("the number of passes", r.metric("opwright_passes_total"), before))
		w.patch("Lease "+w.ns, "{spec: {holderIdentity: null}}")
		a.survives()
	})
}

func (r *replica) runsCommand(name string) bool {
	for _, p := range slices.Concat(r.family()...) {
		if command, _ := p.Comm(); command == name {
			return true
		}
	}
	return false
}

func TestShardsFollowTheReplicas(t *testing.T) {
	t.Parallel()
	const shards = 6
	w := newWorld(t, helm)
	flags := append(w.electing(fmt.Sprint("--shards=", shards)), logListings...)
	first := w.start(flags...)
	var apps []*app
	for i := range 8 {
		apps = append(apps, w.newApp(fmt.Sprint("r", i)))
	}
	// The edits are made as the shards begin to move.
	through := func(change string, division []int, replicas ...*replica) {
		t.Helper()
		injected.add(w, change)
		for _, a := range apps {
			a.greet(strings.ReplaceAll(change, " ", "-"))
		}
		w.divide(division, replicas...)
		for _, a := range apps {
			a.converges()
		}
		w.until(func() error {
			held := 0.0
			for _, r := range replicas {
				held += r.metric("controller_runtime_active_workers") + float64(r.resources())
			}
			return expect("the number of resources that the replicas hold", held, len(apps))
		})
	}
	first.holds(shards)
	second, third := w.start(flags...), w.start(flags...)
	through("replicas join", []int{2, 2, 2}, first, second, third)
	first.kill()
	through("replica killed", []int{3, 3}, second, third)
	lift := second.proxy.partition()
	through("replica cut off", []int{0, 6}, second, third)
	lift()
	through("replica returns", []int{3, 3}, second, third)
	for _, r := range []*replica{second, third} {
		// A replica with no resources watches no dependents.
		if share := r.resources(); share > 0 {
			w.until(func() error {
				return expect("the Services that "+r.name+" holds", r.lastListing("Service").Objects, share)
			})
		}
	}
	third.stop()
	through("replica stopped", []int{6}, second)
	for _, a := range apps {
		a.survives()
	}
	w.must(w.overlaps(shards))
	w.until(func() error { return expect("the number of replicas' Leases", len(w.leases("-replica-")), 1) })
}

func (r *replica) resources() int {
	return strings.Count(r.metricsPage(), "\nresource_created_at_seconds{")
}

func (w *world) leases(part string) (names []string) {
	for _, lease := range w.list("Lease", "") {
		if name := lease.GetName(); strings.HasPrefix(name, w.ns+"-") && strings.Contains(name, part) {
			names = append(names, name)
		}
	}
	return names
}

func TestAnotherNumberOfShardsWaitsItsTurn(t *testing.T) {
	t.Parallel()
	w := newWorld(t, helm)
	old, a := w.start(w.electing()...), w.install("a")
	for _, shards := range []int{2, 3} {
		next := w.start(w.electing(fmt.Sprint("--shards=", shards))...)
		w.until(func() error {
			return expect("the new replica waiting", strings.Contains(next.process().Output(), "another --shards"), true)
		})
		a.greet(fmt.Sprint("under-", shards))
		a.converges()
		w.must(expect("the new replica's writes", next.writes(), "[]"))
		old.stop()
		next.holds(shards)
		old = next
	}
	a.survives()
}

// write is one that the audit log has of a replica.
type write struct {
	User                                     struct{ Username string }
	Verb, RequestURI                         string
	ObjectRef                                struct{ Resource, Name string }
	ResponseStatus                           struct{ Code int }
	RequestReceivedTimestamp, StageTimestamp time.Time
}

func (w *world) auditedWrites() (writes []write) {
	file, err := os.Open(plane.AuditLog())
	w.must(err)
	defer file.Close()
	for lines := bufio.NewScanner(file); lines.Scan(); {
		var e write
		if json.Unmarshal(lines.Bytes(), &e) == nil && strings.Contains(e.User.Username, ":"+w.ns+"-") &&
			slices.Contains([]string{"create", "update", "patch", "delete"}, e.Verb) && e.ResponseStatus.Code < 300 {
			writes = append(writes, e)
		}
	}
	slices.SortFunc(writes, func(a, b write) int { return a.RequestReceivedTimestamp.Compare(b.RequestReceivedTimestamp) })
	return writes
}

// overlaps checks that each write for a resource came from the replica that had last written its shard's Lease.
func (w *world) overlaps(shards int) (err error) {
	holders, checked := map[string]string{}, 0
	for _, e := range w.auditedWrites() {
		switch name := e.ObjectRef.Name; e.ObjectRef.Resource {
		case "events":
		case "leases":
			holders[name] = e.User.Username
		default:
			for _, prefix := range []string{"sh.helm.release.v1.", "opwright.generated.v1.", w.ns + "-"} {
				name = strings.TrimPrefix(name, prefix)
			}
			key := types.NamespacedName{Namespace: w.ns, Name: name[:strings.IndexAny(name+".", ".-")]}
			holder := holders[fmt.Sprintf("%s-%d-shard-%d", w.ns, shards, election.ShardOf(key, shards))]
			checked++
			err = errors.Join(err, expect("the author of "+e.Verb+" "+e.RequestURI, e.User.Username, holder))
		}
	}
	w.Logf("%d writes were checked for overlap", checked)
	return errors.Join(err, expect("the audit log having writes", checked > 0, true))
}
