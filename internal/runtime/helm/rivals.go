package helm

import (
	"maps"
	"time"

	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/apply"
	"github.com/opwright/opwright/internal/runtime/controller"
)

const (
	// A list item is kept once it has been taken out this many times, and has come straight back each time.
	removalsBeforeKeeping = 2
	straightBack          = time.Minute
)

// rivals is what is known of other writers who undo repairs. The zero value knows of none.
type rivals struct {
	// fights are over values, and removals are of list items.
	fights   controller.Fights
	removals map[addition]removal
}

type addition struct {
	object kube.Ref
	item   apply.Item
}

type removal struct {
	count int
	last  time.Time
}

// removed counts the items that a repair took out of an object.
func (r *rivals) removed(object kube.Ref, items []apply.Item) {
	maps.DeleteFunc(r.removals, func(_ addition, old removal) bool { return time.Since(old.last) > straightBack })
	for _, item := range items {
		if r.removals == nil {
			r.removals = map[addition]removal{}
		}
		key := addition{object, item}
		r.removals[key] = removal{r.removals[key].count + 1, time.Now()}
	}
}

// insistOn reports whether an item keeps coming back. Its writer is then the platform, as when OpenShift adds a pull secret.
func (r *rivals) insistOn(object kube.Ref, item apply.Item) bool {
	earlier := r.removals[addition{object, item}]
	return earlier.count >= removalsBeforeKeeping && time.Since(earlier.last) <= straightBack
}
