package cluster

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"

	"github.com/opwright/opwright/internal/kube"
)

// Mirror follows a source and keeps a reduced copy of each object.
//
// Unlike an informer it also takes in the replies to our own requests, the
// newest version winning, so a reader never sees less than it has written.
type Mirror[T any] struct {
	hooks   Hooks[T]
	began   time.Time
	settled chan struct{} // closed at the first listing or failure
	settle  func()

	mu        sync.Mutex
	items     map[types.NamespacedName]item[T]
	groups    map[types.NamespacedName][]types.NamespacedName
	position  string // the watch has told everything up to this resource version
	listed    bool
	watched   bool
	failure   error
	interrupt context.CancelFunc
	pause     time.Duration // before the next attempt
}

// Hooks adapt a mirror to its user. They are called without its lock.
type Hooks[T any] struct {
	// Reduce gives what to keep of an object.
	Reduce func(*unstructured.Unstructured) *T
	// Keep, if set, selects what the API server cannot. An object that it refuses does not exist for the mirror.
	Keep func(*unstructured.Unstructured) bool
	// Group, if set, gives the group that an object can also be found under.
	Group func(types.NamespacedName) types.NamespacedName
	// Changed follows each change, and each object of a first listing. After a deletion, before is the object's final state and after is nil.
	Changed func(key types.NamespacedName, before, after *T)
	// Health follows each listing and each attempt to watch.
	Health func()
}

type item[T any] struct {
	version string
	value   *T // nil once we deleted it, until the watch agrees
}

// NewMirror returns an empty mirror. Run fills it.
func NewMirror[T any](hooks Hooks[T]) *Mirror[T] {
	m := &Mirror[T]{
		hooks: hooks, settled: make(chan struct{}), began: time.Now(), interrupt: func() {},
		items: map[types.NamespacedName]item[T]{}, groups: map[types.NamespacedName][]types.NamespacedName{},
	}
	m.settle = sync.OnceFunc(func() { close(m.settled) })
	return m
}

// Run follows source until ctx ends, retrying whatever fails.
func (m *Mirror[T]) Run(ctx context.Context, client *Client, source Source) {
	// Health tells the user of a failure once. The reflector would repeat it at each retry.
	log := logr.FromContextOrDiscard(ctx).V(2).WithValues("watch", source.String())
	ctx = logr.NewContext(ctx, logr.Discard())
	for ctx.Err() == nil {
		s := m.newStore(ctx, log)
		cache.NewReflectorWithOptions(client.listWatch(source, s.shrink, s.report), nil, s, cache.ReflectorOptions{
			Name:    source.String(),
			Backoff: &wait.Backoff{Duration: 250 * time.Millisecond, Factor: 2, Jitter: 0.5, Steps: 10, Cap: 10 * time.Second},
		}).RunWithContext(s.ctx)
		select {
		case <-ctx.Done():
		case <-time.After(m.pauseLength()):
		}
		m.endPause()
	}
}

// Pause ends the current attempt, and puts off the next for longer than the usual back-off would.
func (m *Mirror[T]) Pause(duration time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.interrupt()
	m.pause, m.listed = duration, false
}

func (m *Mirror[T]) pauseLength() time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.pause
}

// endPause forgets the failure that caused a pause, so that the next attempt is judged by itself.
func (m *Mirror[T]) endPause() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.pause > 0 {
		m.pause, m.failure = 0, nil
	}
}

func (m *Mirror[T]) newStore(ctx context.Context, log logr.Logger) store[T] {
	m.mu.Lock()
	defer m.mu.Unlock()
	ctx, m.interrupt = context.WithCancel(ctx)
	return store[T]{m, ctx, log}
}

// Relist starts over with a listing that is no older than this call, as it must when Keep has changed its mind.
func (m *Mirror[T]) Relist() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.interrupt()
	m.listed = false
}

// Await is State, once that has something to say or the first listing has taken longer than patience.
// It does not wait after Relist, so that a shard which changes hands is served at once.
func (m *Mirror[T]) Await(ctx context.Context, patience time.Duration) (current bool, failure error) {
	ctx, cancel := context.WithDeadline(ctx, m.began.Add(patience))
	defer cancel()
	select {
	case <-m.settled:
	case <-ctx.Done():
	}
	return m.State()
}

// State reports whether the mirror is in step with the cluster and, if its last attempt failed, why.
func (m *Mirror[T]) State() (current bool, failure error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.listed && m.failure == nil, m.failure
}

// Listed reports whether the mirror has taken in a whole listing, since Relist if that was called.
func (m *Mirror[T]) Listed() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.listed
}

// Watched reports whether the API server has ever opened a watch for the mirror.
func (m *Mirror[T]) Watched() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.watched
}

// Get returns one object, or nil.
func (m *Mirror[T]) Get(key types.NamespacedName) *T {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.items[key].value
}

// Group returns the objects of one group.
func (m *Mirror[T]) Group(group types.NamespacedName) []*T {
	m.mu.Lock()
	defer m.mu.Unlock()
	var values []*T
	for _, key := range m.groups[group] {
		if value := m.items[key].value; value != nil {
			values = append(values, value)
		}
	}
	return values
}

// Note takes in an object that a request returned, unless Keep refuses it, and gives its reduced form.
func (m *Mirror[T]) Note(object *unstructured.Unstructured) *T {
	key, next := m.reduce(object)
	if next.value == nil {
		return m.hooks.Reduce(object)
	}
	m.mu.Lock()
	before, stored := m.items[key].value, false
	if newer(next.version, m.position) {
		stored = m.put(key, next)
	}
	m.mu.Unlock()
	if stored {
		m.hooks.Changed(key, before, next.value)
	}
	return next.value
}

// NoteDeleted hides an object that we deleted, until the watch agrees or shows a newer version.
func (m *Mirror[T]) NoteDeleted(key types.NamespacedName) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if held, ok := m.items[key]; ok {
		m.items[key] = item[T]{version: held.version}
	}
}

func (m *Mirror[T]) reduce(object *unstructured.Unstructured) (types.NamespacedName, item[T]) {
	key, version := kube.RefTo(object).Key(), object.GetResourceVersion()
	if m.hooks.Keep != nil && !m.hooks.Keep(object) {
		return key, item[T]{version: version}
	}
	m.mu.Lock()
	held := m.items[key]
	m.mu.Unlock()
	// Each of our writes comes twice: as a reply and as an event.
	if held.version == version && held.value != nil {
		return key, held
	}
	return key, item[T]{version, m.hooks.Reduce(object)}
}

func (m *Mirror[T]) put(key types.NamespacedName, next item[T]) bool {
	held, had := m.items[key]
	if !newer(next.version, held.version) {
		return false
	}
	m.items[key] = next
	if !had && m.hooks.Group != nil {
		group := m.hooks.Group(key)
		m.groups[group] = append(m.groups[group], key)
	}
	return true
}

// remove drops an object that was gone at the given version, unless we hold a later one.
func (m *Mirror[T]) remove(key types.NamespacedName, version string) bool {
	if held, had := m.items[key]; !had || later(held.version, version) {
		return false
	}
	delete(m.items, key)
	if m.hooks.Group != nil {
		group := m.hooks.Group(key)
		m.groups[group] = slices.DeleteFunc(m.groups[group], func(k types.NamespacedName) bool { return k == key })
		if len(m.groups[group]) == 0 {
			delete(m.groups, group)
		}
	}
	return true
}

// later reports whether version a certainly follows b.
func later(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order > 0
}

// newer is like later, but gives the benefit of the doubt: aggregated APIs may use versions with no order.
func newer(a, b string) bool { return a != b && (b == "" || !later(b, a)) }
