package election

import (
	"fmt"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/types"
)

// During a rolling update, two versions that disagreed would work on one resource.
func TestShardsOfResourcesNeverChange(t *testing.T) {
	var got []int
	for i := range 8 {
		got = append(got, ShardOf(types.NamespacedName{Namespace: "shop", Name: fmt.Sprint("web-", i)}, 12))
	}
	if want := []int{6, 2, 3, 9, 11, 0, 9, 1}; !slices.Equal(got, want) {
		t.Errorf("the shards are %v, want %v", got, want)
	}
}

func TestQuotasCoverAllShardsEvenly(t *testing.T) {
	for shards := 1; shards <= 20; shards++ {
		var r roll
		for replicas := range 25 {
			r.replicas = append(r.replicas, fmt.Sprint(replicas))
			sum, most, least := 0, 0, shards
			for _, replica := range r.replicas {
				quota := r.quota(replica, shards)
				sum, most, least = sum+quota, max(most, quota), min(least, quota)
			}
			if sum != shards || most-least > 1 {
				t.Errorf("%d replicas get %d to %d shards each, and %d of %d in all", len(r.replicas), least, most, sum, shards)
			}
		}
	}
}
