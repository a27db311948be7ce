package slots

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/opwright/opwright/internal/kube"
)

// scene is a pool with the kinds A, B and C. A resource is written like "A/shop/1".
type scene struct {
	*testing.T
	pool   *Pool
	queues map[string]*Queue
}

func play(t *testing.T, kinds string, all, each Limits, script func(scene)) {
	synctest.Test(t, func(t *testing.T) {
		s := scene{t, NewPool(all), map[string]*Queue{}}
		for kind := range strings.FieldsSeq(kinds) {
			s.queues[kind] = s.pool.NewQueue(schema.GroupKind{Kind: kind}, each)
		}
		script(s)
	})
}

func id(resource string) kube.ID {
	parts := strings.Split(resource, "/")
	return kube.ID{GroupKind: schema.GroupKind{Kind: parts[0]}, NamespacedName: types.NamespacedName{Namespace: parts[1], Name: parts[2]}}
}

func (s scene) request(priority int, resources string) {
	for resource := range strings.FieldsSeq(resources) {
		s.queues[id(resource).Kind].Request(id(resource).NamespacedName, priority)
	}
}

func (s scene) release(resource string) {
	s.queues[id(resource).Kind].Release(id(resource).NamespacedName)
}

func (s scene) mustGiveWay(resource, other string) bool {
	_, deadlocked := s.queues[id(resource).Kind].Await(id(resource).NamespacedName, []kube.ID{id(other)})
	return deadlocked
}

func (s scene) granted() (resources []string) {
	synctest.Wait()
	for kind, q := range s.queues {
		for len(q.Granted()) > 0 {
			resources = append(resources, kind+"/"+(<-q.Granted()).String())
		}
	}
	return slices.Sorted(slices.Values(resources))
}

func (s scene) starts(want string) {
	s.Helper()
	if got := strings.Join(s.granted(), " "); got != want {
		s.Fatalf("slots went to %q, want %q", got, want)
	}
}

func TestEachKindInAChainGetsASlot(t *testing.T) {
	for limits, parents := range map[Limits]string{{2, 10}: "A/n/1 A/n/2", {8, 3}: "A/n/1", {8, 5}: "A/n/1 A/n/2 A/n/3"} {
		play(t, "A B C", limits, limits, func(s scene) {
			s.request(0, "A/n/1 A/n/2 A/n/3 A/n/4")
			s.starts(parents)
			s.request(0, "B/n/1 B/n/2")
			s.starts("B/n/1")
			s.request(0, "C/n/1 C/n/2")
			s.starts("C/n/1")
		})
	}
}

func TestSlowRunsLetAnotherNamespacePass(t *testing.T) {
	play(t, "A", Limits{2, 10}, Limits{2, 10}, func(s scene) {
		s.request(0, "A/slow/1 A/slow/2 A/slow/3 A/other/1")
		s.starts("A/slow/1 A/slow/2")
		time.Sleep(slowAfter)
		s.starts("A/other/1")
	})
}

func TestUnderATightLimitANamespaceLeavesOneSlot(t *testing.T) {
	play(t, "A", Limits{8, 3}, Limits{8, 3}, func(s scene) {
		s.request(0, "A/other/1")
		s.starts("A/other/1")
		s.release("A/other/1")
		s.request(0, "A/slow/1 A/slow/2 A/slow/3")
		s.starts("A/slow/1 A/slow/2")
		s.request(0, "A/other/1")
		s.starts("A/other/1")
	})
}

func TestNamespacesTakeTurnsWithinAPriority(t *testing.T) {
	play(t, "A", Limits{1, 1}, Limits{1, 1}, func(s scene) {
		s.request(0, "A/x/0 A/x/1 A/x/2 A/x/3 A/y/1 A/y/2")
		s.request(1, "A/x/3")
		s.request(0, "A/x/0")
		for resource := range strings.FieldsSeq("A/x/0 A/x/3 A/x/1 A/y/1 A/x/2 A/y/2 A/x/0") {
			s.starts(resource)
			s.release(resource)
		}
		s.starts("")
	})
}

func TestAnAwaitedResourceOfTheSameKindStarts(t *testing.T) {
	play(t, "A", Limits{2, 10}, Limits{2, 10}, func(s scene) {
		s.request(0, "A/n/1 A/n/2 A/n/3 A/n/child")
		s.starts("A/n/1 A/n/2")
		if s.mustGiveWay("A/n/1", "A/n/child") {
			s.Error("a pass must give way although slots are free")
		}
		s.starts("A/n/child")
	})
}

func TestOnlyADeadlockEndsAPassAndOnlyOne(t *testing.T) {
	play(t, "A", Limits{2, 2}, Limits{2, 2}, func(s scene) {
		s.request(0, "A/n/1 A/n/2 A/n/3 A/n/child1 A/n/child2")
		s.starts("A/n/1 A/n/2")
		got := []bool{s.mustGiveWay("A/n/1", "A/n/child1"), s.mustGiveWay("A/n/2", "A/n/child2"), s.mustGiveWay("A/n/1", "A/n/child1")}
		if !slices.Equal(got, []bool{false, true, false}) {
			s.Errorf("who must give way: %v", got)
		}
		s.release("A/n/2")
		s.starts("A/n/child1")
	})
}

func TestLimitsHoldAndEveryRequestIsServed(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		draw := func() Limits { return Limits{1 + random.IntN(4), 1 + random.IntN(6)} }
		pick := func(letters string) string { return string(letters[random.IntN(len(letters))]) }
		all, each := draw(), draw()
		play(t, "A B C", all, each, func(s scene) {
			var running []string
			unserved := map[string]bool{}
			for step := 0; step < 60 || len(running) > 0; step++ {
				resource := pick("ABC") + "/" + pick("xyz") + "/" + pick("123")
				switch {
				case step < 60 && random.IntN(3) > 0:
					s.request(random.IntN(2), resource)
					unserved[resource] = true
				case len(running) > 0:
					s.mustGiveWay(running[len(running)-1], resource)
					s.release(running[0])
					running = running[1:]
				}
				time.Sleep(time.Duration(random.IntN(2)) * time.Second)
				for _, started := range s.granted() {
					delete(unserved, started)
					running = append(running, started)
					ofKind := strings.Count(strings.Join(running, ""), id(started).Kind)
					if len(running) > all.Most || ofKind > each.Most || slices.Index(running, started) < len(running)-1 {
						s.Fatalf("seed %d: %v run at once, under the limits %v and %v", seed, running, all, each)
					}
				}
			}
			if len(unserved) > 0 {
				s.Errorf("seed %d: %v never got a slot", seed, unserved)
			}
		})
	}
}
