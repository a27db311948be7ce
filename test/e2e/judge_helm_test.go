package e2e

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/opwright/opwright/internal/kit/sandbox"
	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/cluster"
)

var (
	cases   = flag.Int("cases", 24, "how many generated charts to compare with Helm")
	seed    = flag.Uint64("seed", 1, "the first of their seeds")
	shrinks = flag.Int("shrinks", 60, "how many smaller cases to try after a failure")
)

// story is one generated case: the versions of a chart that are released in turn, and a hand edit after the last.
type story struct {
	Seed     uint64
	Versions []map[string]object
	// Mishap, if set, is an object that makes the last version fail. The one before it must then be in force.
	// One of the kind Chart is not an object, but the chart's Chart.yaml.
	Mishap          object
	Edit, TypedList bool
}

func newStory(seed uint64) story {
	r := rand.New(rand.NewPCG(seed, 0))
	s := story{Seed: seed, Edit: true, TypedList: seed%5 == 0}
	for version := range 2 + r.IntN(3) {
		s.Versions = append(s.Versions, chooser{seed: seed, version: version}.objects())
	}
	metadata := object{"name": "mishap"}
	switch r.IntN(14) {
	case 0:
		s.Mishap = object{"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "dada": object{"a": "unknown field"}}
	case 1:
		s.Mishap = object{"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": object{"ports": list{object{"port": int64(99999)}}}}
	case 2:
		s.Mishap = object{"apiVersion": "v2", "kind": "Chart", "name": "web", "version": "1.0.0", "dependencies": list{object{"name": "db", "version": "1.0.0"}}}
	case 3, 4:
		metadata["annotations"] = object{"helm.sh/hook": "post-install,post-upgrade", "sandbox.opwright.io/simulate": "fail"}
		s.Mishap = hookJob(metadata, "example.com/work:1")
	}
	return s
}

// TestHelmMakesWhatHelmWould holds upgrades, rollbacks, repairs and uninstalls to a fresh `helm install` of the same chart and values.
func TestHelmMakesWhatHelmWould(t *testing.T) {
	t.Parallel()
	const judges = 4
	for first := range judges {
		t.Run(fmt.Sprint(first), func(t *testing.T) {
			w := newJudgedWorld(t)
			j := &judge{w: w, helm: w.newOracle()}
			j.writeChart(0, nil)
			// Some of the objects come out of the values, and may be of any kind.
			w.watch(`reach: {kinds: ["*"]}`)
			w.start("--zap-log-level=error")
			for n := first; n < *cases; n += judges {
				s := newStory(*seed + uint64(n))
				if err := j.try(s); err != nil {
					small, err := j.shrink(s, err)
					text, _ := yaml.Marshal(small)
					t.Errorf("seed %d: %v\nin the case:\n%s", s.Seed, err, text)
				}
			}
		})
	}
}

type judge struct {
	w    *world
	helm *oracle
	// typedList has the chart put one object into a list.
	typedList bool
}

// errUnsound means that Helm refuses a case which was meant to be valid, as shrinking can bring about.
var errUnsound = errors.New("the case is unsound")

// writeChart returns the values for the chart. Objects come as plain documents, in a list, and out of the values.
func (j *judge) writeChart(version int, objects map[string]object) (values object) {
	values = object{"version": int64(version)}
	var template strings.Builder
	metadata := []byte("{apiVersion: v2, name: web, version: 1.0.0}")
	for _, name := range slices.Sorted(maps.Keys(objects)) {
		var document any = objects[name]
		switch {
		case objects[name]["kind"] == "Chart":
			metadata, _ = yaml.Marshal(document)
			continue
		case name == "object-1":
			values["extra"] = document
			template.WriteString("---\n{{ with .Values.extra }}{{ toYaml . }}{{ end }}\n")
			continue
		// Helm reads the keep policy from the document, so it cannot see one within a list.
		case name == "object-2" && j.typedList && !isKept(objects[name]):
			item := maps.Clone(objects[name])
			delete(item, "apiVersion")
			delete(item, "kind")
			document = object{"apiVersion": objects[name]["apiVersion"], "kind": fmt.Sprint(objects[name]["kind"], "List"), "items": list{item}}
		}
		text, err := yaml.Marshal(document)
		j.w.must(err)
		fmt.Fprintf(&template, "---\n%s", text)
	}
	j.w.must(os.MkdirAll(j.w.path("chart/templates"), 0o755))
	// The operator may look at any moment. It must find neither half a file, nor a bad version's objects without its mishap.
	for _, file := range [][2]string{{"chart/Chart.yaml", string(metadata)}, {"chart/templates/all.yaml", template.String()}} {
		j.w.must(os.WriteFile(j.w.path("next.yaml"), []byte(file[1]), 0o644))
		j.w.must(os.Rename(j.w.path("next.yaml"), j.w.path(file[0])))
	}
	return values
}

func isKept(o object) bool {
	policy, _, _ := unstructured.NestedString(o, "metadata", "annotations", "helm.sh/resource-policy")
	return policy == "keep"
}

func (j *judge) try(s story) (err error) {
	w, last := j.w, len(s.Versions)-1
	versions, inForce := slices.Clone(s.Versions), last
	j.typedList = s.TypedList
	if s.Mishap != nil {
		versions[last], inForce = maps.Clone(versions[last]), last-1
		versions[last]["mishap"] = s.Mishap
		versions[last]["theirs"] = object{"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": object{"name": "theirs"}, "spec": claim}
		// Client-side, which a repeated variable calls for, Helm checks no field. So the mishap is put to it alone.
		if _, _, err := j.helm.install(w.path("chart"), j.writeChart(0, map[string]object{"mishap": s.Mishap})); err == nil {
			return fmt.Errorf("%w: Helm accepts the mishap", errUnsound)
		}
	}
	want, wantSurvivors, err := j.helm.install(w.path("chart"), j.writeChart(0, versions[inForce]))
	if err != nil {
		return fmt.Errorf("%w: %w", errUnsound, err)
	}
	refs, loose := j.refsOf(versions, inForce, s.Mishap != nil)
	defer func() {
		survivors := slices.DeleteFunc(w.uninstall(slices.Concat(refs, loose)), func(ref kube.Ref) bool { return slices.Contains(loose, ref) && !isHookRef(ref) })
		if got, want := sortedNames(survivors), sortedNames(wantSurvivors); err == nil && !slices.Equal(got, want) {
			err = fmt.Errorf("the uninstall left %v, and Helm's leaves %v", got, want)
		}
	}()
	maps.DeleteFunc(want, func(ref kube.Ref, _ object) bool { return slices.Contains(loose, ref) })
	var identities string
	for i, objects := range versions {
		if i > inForce {
			w.claimForAdoption("theirs")
			defer w.purge([]kube.Ref{w.ref("PersistentVolumeClaim theirs")})
			identities = j.identities(versions[inForce])
		}
		ready, err := w.release(j.writeChart(i, objects))
		if err != nil {
			return err
		}
		if hasFailed(ready) != (i > inForce) {
			return fmt.Errorf("version %d ended as %s: %s", i, ready.Reason, ready.Message)
		}
	}
	if now := j.identities(versions[inForce]); s.Mishap != nil && now != identities {
		return fmt.Errorf("the failure lost or replaced an object: there were %s, and there are %s", identities, now)
	}
	if found := want.differences(w.snapshot(refs)); len(found) > 0 {
		return fmt.Errorf("after the upgrades:\n%s", describe(found))
	}
	if conflict := w.condition("Web a", "FieldConflict"); conflict.Type != "" {
		return fmt.Errorf("a conflict with no other writer: %s", conflict.Message)
	}
	if !s.Edit {
		return nil
	}
	return j.editAndAwaitRepair(s.Seed, versions[inForce], want, refs)
}

// identities has the UID of each ordinary object, and of the claim that was there before the version which fails.
func (j *judge) identities(objects map[string]object) string {
	uids := map[string]string{"theirs": j.w.field("PersistentVolumeClaim theirs", ".metadata.uid")}
	for name, o := range objects {
		ref := kube.RefTo(&unstructured.Unstructured{Object: o})
		ref.Namespace = j.w.ns
		if live, _ := plane.Find(j.w.Context(), ref); live != nil && !isHook(o) {
			uids[name] = string(live.GetUID())
		}
	}
	return fmt.Sprint(uids)
}

func isHookRef(ref kube.Ref) bool { return !strings.HasPrefix(ref.Name, "object-") }

// refsOf names every object of any version. Loose ones differ from a fresh install by design:
// those that were kept when they left the chart, and the hooks of a version that failed.
func (j *judge) refsOf(versions []map[string]object, inForce int, failed bool) (refs, loose []kube.Ref) {
	for _, objects := range versions {
		for name, o := range objects {
			if o["kind"] == "Chart" || name == "theirs" {
				continue
			}
			ref, err := plane.Locate(kube.RefTo(&unstructured.Unstructured{Object: o}), j.w.ns)
			j.w.must(err)
			if isKept(o) && versions[inForce][name] == nil || failed && isHook(o) {
				loose = append(loose, ref)
			} else if !slices.Contains(refs, ref) {
				refs = append(refs, ref)
			}
		}
	}
	return refs, loose
}

// editAndAwaitRepair changes something that the chart sets, and adds an annotation that must outlast the repair.
func (j *judge) editAndAwaitRepair(seed uint64, objects map[string]object, want snapshot, refs []kube.Ref) error {
	r := rand.New(rand.NewPCG(seed, 1))
	editable := slices.DeleteFunc(slices.Clone(refs), func(ref kube.Ref) bool { return isHookRef(ref) || objects[ref.Name] == nil })
	slices.SortFunc(editable, func(a, b kube.Ref) int { return strings.Compare(a.Name, b.Name) })
	// The API server refuses many a random edit.
	for attempt := 0; attempt < 10 && len(editable) > 0; attempt++ {
		ref := editable[r.IntN(len(editable))]
		live, err := plane.Find(j.w.Context(), ref)
		j.w.must(err)
		path := handEdit(r, objects[ref.Name], live.Object)
		_ = unstructured.SetNestedField(live.Object, "stays", "metadata", "annotations", "theirs")
		tried, err := plane.With(cluster.WriteOptions{Strict: true, DryRun: true}).Update(j.w.Context(), live)
		// Where defaults put back a struct that was removed, nothing that the chart sets has been edited.
		if err != nil || hasEntries(walkTo(tried.Object, path), walkTo(objects[ref.Name], path)) {
			continue
		}
		if _, err := plane.Update(j.w.Context(), live); err != nil {
			continue
		}
		_ = unstructured.SetNestedField(want[ref], "stays", "metadata", "annotations", "theirs")
		var found map[string]string
		err = sandbox.Until(j.w.Context(), repairPatience, func() (bool, error) {
			found = want.differences(j.w.snapshot(refs))
			return len(found) == 0, nil
		})
		if err != nil {
			return fmt.Errorf("after the edit of %s, which set %v to %v:\n%s", ref, path, walkTo(live.Object, path), describe(found))
		}
		break
	}
	return nil
}

const repairPatience = 15 * time.Second

// handEdit changes live at a path that the chart sets, and returns that path.
func handEdit(r *rand.Rand, chart, live object) []any {
	type place struct {
		parent object
		path   []any
		set    any
	}
	var places []place
	eachField(chart, nil, func(parent object, path []any) {
		inLive, exists := walkTo(live, path[:len(path)-1]).(object)
		key := path[len(path)-1].(string)
		// A hand edit of the keep policy is an order, and stringData is not stored.
		if set := parent[key]; exists && set != nil && !slices.Contains([]string{"apiVersion", "kind", "metadata", "helm.sh/resource-policy", "stringData"}, key) {
			places = append(places, place{inLive, path, set})
		}
	})
	p := places[r.IntN(len(places))]
	key := p.path[len(p.path)-1].(string)
	items, _ := p.parent[key].(list)
	switch set := p.set.(type) {
	case bool:
		p.parent[key] = !set
	case int64:
		p.parent[key] = set + 1
	case string:
		others := map[string]string{"Recreate": "RollingUpdate", "OnDelete": "RollingUpdate", "NodePort": "ClusterIP", "ClusterIP": "NodePort", "UDP": "SCTP"}
		p.parent[key] = cmp.Or(others[set], set+"x")
	case list:
		slices.Reverse(items)
		additions := list{"extra", object{"name": "extra"}, object{"name": "extra", "port": int64(9)}, object{"containerPort": int64(9)}, object{"key": "extra"}}
		p.parent[key] = [...]list{items, items[min(1, len(items)):], append(slices.Clone(items), additions[r.IntN(len(additions))])}[r.IntN(3)]
	}
	if _, isMap := p.set.(object); isMap || r.IntN(3) == 0 {
		delete(p.parent, key)
	}
	// This is how a person swaps one member of a union for another.
	if key == "valueFrom" {
		p.parent["value"] = "by hand"
	}
	return p.path
}

// hasEntries reports whether both are maps, and the first has all the entries of the second.
func hasEntries(stored, set any) bool {
	have, isStored := stored.(object)
	want, isSet := set.(object)
	for key := range want {
		if !reflect.DeepEqual(have[key], want[key]) {
			return false
		}
	}
	return isStored && isSet
}

func walkTo(node any, path []any) any {
	for _, step := range path {
		fields, _ := node.(object)
		items, _ := node.(list)
		if key, isKey := step.(string); isKey {
			node = fields[key]
		} else if i := step.(int); i < len(items) {
			node = items[i]
		} else {
			return nil
		}
	}
	return node
}

// shrink takes away parts of a failing case for as long as it fails in the same way.
func (j *judge) shrink(s story, failure error) (story, error) {
	budget, kind := *shrinks, fmt.Sprintf("%.14s", failure)
	for i := 0; budget > 0; i++ {
		candidates := s.smaller()
		if i >= len(candidates) {
			break
		}
		budget--
		if err := j.try(candidates[i]); err != nil && strings.HasPrefix(err.Error(), kind) {
			s, failure, i = candidates[i], err, i-1
		}
	}
	return s, failure
}

// smaller lists the cases that lack one part of this one, the largest parts first.
func (s story) smaller() (all []story) {
	variant := func(change func(*story)) {
		copied := s
		copied.Versions = nil
		for _, objects := range s.Versions {
			objects = maps.Clone(objects)
			for name := range objects {
				objects[name] = runtime.DeepCopyJSON(objects[name])
			}
			copied.Versions = append(copied.Versions, objects)
		}
		change(&copied)
		all = append(all, copied)
	}
	if s.Edit {
		variant(func(s *story) { s.Edit = false })
	}
	for i := 0; i < len(s.Versions) && (len(s.Versions) > 2 || len(s.Versions) == 2 && s.Mishap == nil); i++ {
		variant(func(s *story) { s.Versions = slices.Delete(s.Versions, i, i+1) })
	}
	var paths [][]any
	for _, objects := range s.Versions {
		for _, name := range slices.Sorted(maps.Keys(objects)) {
			paths = append(paths, []any{name})
			eachField(objects[name], []any{name}, func(_ object, path []any) {
				if key := path[len(path)-1]; key != "apiVersion" && key != "kind" && key != "metadata" && key != "name" {
					paths = append(paths, path)
				}
			})
		}
	}
	slices.SortStableFunc(paths, func(a, b []any) int { return cmp.Or(len(a)-len(b), strings.Compare(fmt.Sprint(a), fmt.Sprint(b))) })
	for _, path := range slices.CompactFunc(paths, slices.Equal) {
		variant(func(s *story) {
			for _, objects := range s.Versions {
				if len(path) == 1 {
					delete(objects, path[0].(string))
				} else if parent, found := walkTo(objects[path[0].(string)], path[1:len(path)-1]).(object); found {
					delete(parent, path[len(path)-1].(string))
				}
			}
		})
	}
	return all
}
