package election

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/cluster"
)

// The names carry the number of shards, so that replicas that divide the resources differently can tell.
func (e *Election) prefix() string             { return fmt.Sprintf("%s-%d-", e.Name, e.Shards) }
func (e *Election) shardName(shard int) string { return fmt.Sprint(e.prefix(), "shard-", shard) }
func (e *Election) replicaName() string        { return e.prefix() + "replica-" + e.id }

// lease is one version of a Lease.
type lease struct {
	name, version, holder string
	replica               bool
	renewed               time.Time
	// seen and ends are by this replica's clock, since clocks differ.
	seen, ends time.Time
}

func (l lease) live(now time.Time) bool { return l.holder != "" && now.Before(l.ends) }

// watch follows the Leases of this election, with any number of shards or none.
func (e *Election) watch(ctx context.Context) (mirror *cluster.Mirror[lease]) {
	names := regexp.MustCompile(`^` + regexp.QuoteMeta(e.Name) + `(?:-\d+-(shard|replica)-\w+)?$`)
	mirror = cluster.NewMirror(cluster.Hooks[lease]{
		Keep: func(object *unstructured.Unstructured) bool { return names.MatchString(object.GetName()) },
		Reduce: func(object *unstructured.Unstructured) *lease {
			l := &lease{name: object.GetName(), version: object.GetResourceVersion(), seen: time.Now()}
			l.replica = names.FindStringSubmatch(l.name)[1] == "replica"
			l.holder, _, _ = unstructured.NestedString(object.Object, "spec", "holderIdentity")
			renewed, _, _ := unstructured.NestedString(object.Object, "spec", "renewTime")
			seconds, _, _ := unstructured.NestedInt64(object.Object, "spec", "leaseDurationSeconds")
			l.renewed, _ = time.Parse(time.RFC3339Nano, renewed)
			l.ends = l.seen.Add(time.Duration(seconds) * time.Second)
			return l
		},
		Group:   func(types.NamespacedName) types.NamespacedName { return types.NamespacedName{} },
		Changed: func(types.NamespacedName, *lease, *lease) {},
		Health: func() {
			_, failure := mirror.State()
			e.Problems.Set(mirror, cluster.MissingPermission(failure))
		},
	})
	go mirror.Run(ctx, e.Client, cluster.Source{Ref: kube.Ref{APIVersion: "coordination.k8s.io/v1", Kind: "Lease", Namespace: e.Namespace}})
	return mirror
}

// roll is who holds what at one moment.
type roll struct {
	at     time.Time
	shards map[string]lease
	// replicas names the Leases of the live replicas, sorted. Departed has those of the others.
	replicas []string
	departed []lease
	// rival is a Lease under which someone works by another division.
	rival string
}

func (e *Election) call(mirror *cluster.Mirror[lease]) roll {
	r := roll{at: time.Now(), shards: map[string]lease{}}
	for _, l := range mirror.Group(types.NamespacedName{}) {
		switch alike := strings.HasPrefix(l.name, e.prefix()); {
		case l.replica && !l.live(r.at):
			r.departed = append(r.departed, *l)
		case l.replica && alike:
			r.replicas = append(r.replicas, l.name)
		case alike:
			r.shards[l.name] = *l
		case !l.replica && l.live(r.at):
			r.rival = max(r.rival, l.name)
		}
	}
	slices.Sort(r.replicas)
	return r
}

// quota is how many shards a replica should hold. The quotas add up to all shards, and differ by at most one.
func (r roll) quota(replica string, shards int) int {
	rank := slices.Index(r.replicas, replica)
	if rank < 0 || r.rival != "" {
		return 0
	}
	return (shards + len(r.replicas) - 1 - rank) / len(r.replicas)
}

// strike deletes a replica's Lease, if a version is given only at that one. Any replica may try again.
func (e *Election) strike(ctx context.Context, name string, version *string) {
	ctx, cancel := context.WithTimeout(ctx, e.retryPeriod())
	defer cancel()
	_ = e.Client.Coordination.Leases(e.Namespace).Delete(ctx, name, metav1.DeleteOptions{
		Preconditions: &metav1.Preconditions{ResourceVersion: version},
	})
}
