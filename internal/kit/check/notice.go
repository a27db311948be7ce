package check

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/opwright/opwright/internal/kit/sandbox"
	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/trigger"
)

// A field may well have no effect, so a few are tried.
const maxEdits = 3

// edit is a new value for one field.
type edit struct {
	path     []string
	old, new any
	// traced says that the old value stands in one of the operator's objects, which must then change.
	traced bool
	rank   int
}

func (e edit) String() string { return strings.Join(e.path, ".") }

func (t *trial) patch(ctx context.Context, ref kube.Ref, path []string, value any) error {
	for _, key := range slices.Backward(path) {
		value = map[string]any{key: value}
	}
	text, _ := json.Marshal(value)
	_, err := t.sandbox.Patch(ctx, ref, types.MergePatchType, text)
	return err
}

var (
	harmless = regexp.MustCompile(`(?i)replica|size|count`)
	// An edit here may rename or break what the operator has made.
	risky = regexp.MustCompile(`(?i)name|type|policy|class|path|selector`)
)

// edits lists those that are possible, the most telling first. Made is the text of the operator's objects.
func edits(each object, made string) (all []edit) {
	var visit func(path []string, value any)
	visit = func(path []string, value any) {
		e := edit{path: path, old: value}
		switch v := value.(type) {
		case map[string]any:
			for _, key := range slices.Sorted(maps.Keys(v)) {
				visit(append(slices.Clip(path), key), v[key])
			}
			return
		case int64:
			e.new, e.rank = v+1, 2
		case bool:
			e.new, e.rank = !v, 4
		case string:
			e.new, e.rank, e.traced = v+"x", 3, isIn(made, v)
			if plain, err := base64.StdEncoding.DecodeString(v); err == nil && kube.IsSecret(each) {
				e.new, e.traced = base64.StdEncoding.EncodeToString(append(plain, 'x')), e.traced || isIn(made, string(plain))
			}
		default:
			return
		}
		if _, isNumber := value.(int64); isNumber && len(path) == 2 && harmless.MatchString(path[1]) {
			e.rank = 0
		} else if risky.MatchString(e.String()) {
			e.rank, e.traced = 5, false
		} else if e.traced {
			e.rank = 1
		}
		all = append(all, e)
	}
	for _, part := range []string{"spec", "data"} {
		visit([]string{part}, each.Object[part])
	}
	slices.SortStableFunc(all, func(a, b edit) int { return cmp.Compare(a.rank, b.rank) })
	return all
}

// isIn also looks for base64, and takes no word so short that it would be there by chance.
func isIn(text, value string) bool {
	return len(value) >= 4 && (strings.Contains(text, show(value)) || strings.Contains(text, show([]byte(value))))
}

func (t *trial) madeText() string {
	var parts []any
	for _, each := range t.dependents() {
		if !kube.IsHelmRecord(each) {
			parts = append(parts, each.Object["spec"], each.Object["data"])
		}
	}
	return show(parts)
}

func (t *trial) notices(ctx context.Context) Result {
	if t.restless {
		return notJudged("the operator never rests, so no change can be put down to an edit")
	}
	var noticed []string
	made := t.madeText()
	for _, sample := range t.samples {
		ref := kube.RefTo(sample)
		live := t.observer.get(ref)
		if live == nil {
			continue
		}
		possible := edits(live, made)
		if !slices.Contains(t.resources, ref) && !t.isWatchedInput(ref, possible, made) {
			continue
		}
		if field, tried := t.tryEdits(ctx, ref, possible); field != "" {
			noticed = append(noticed, field+" of "+ref.String())
		} else if len(tried) > 0 {
			return failed("an edit to %s of %s has no effect within %s", strings.Join(tried, " or "), ref, t.patience.Round(time.Second))
		}
	}
	if len(noticed) == 0 {
		return notJudged("no sample has a field that can be edited: add a step to %s", ScriptFile)
	}
	return passed("an edit to %s takes effect", trigger.List(noticed))
}

// isWatchedInput reports whether the operator copies from a Secret or a ConfigMap, or uses it and watches its kind.
func (t *trial) isWatchedInput(ref kube.Ref, possible []edit, made string) bool {
	resource, requests := strings.ToLower(ref.Kind)+"s", t.requests(time.Time{})
	has := func(verb, name string) bool {
		return slices.ContainsFunc(requests, func(r sandbox.Request) bool {
			return r.Resource == resource && r.Verb == verb && (r.Name == name || r.Name == ref.Name) && !strings.Contains(r.URI, "labelSelector")
		})
	}
	// A cache hides its reads. A name that is only handed on to a pod needs none.
	named := !isIn(made, ref.Name) && slices.ContainsFunc(t.samples, func(sample object) bool { return isIn(show(sample.Object["spec"]), ref.Name) })
	return (ref.Kind == "Secret" || ref.Kind == "ConfigMap") &&
		(slices.ContainsFunc(possible, func(e edit) bool { return e.traced }) || (named || has("get", ref.Name)) && has("watch", ""))
}

// tryEdits returns the first field whose edit has an effect. Each edit is taken back.
func (t *trial) tryEdits(ctx context.Context, ref kube.Ref, possible []edit) (field string, tried []string) {
	// Where the operator copies a field, a new status alone is no effect.
	strict := slices.ContainsFunc(possible, func(e edit) bool { return e.traced })
	for _, e := range possible {
		began := time.Now()
		if len(tried) == maxEdits {
			break
		} else if t.patch(ctx, ref, e.path, e.new) != nil {
			continue
		}
		tried = append(tried, e.String())
		took := t.within(ctx, t.patience, func() bool {
			return len(t.effects(began)) > 0 || !strict && slices.ContainsFunc(t.reports(began), func(c change) bool {
				return slices.ContainsFunc(c.paths(true), func(path string) bool { return trigger.Within(path, "status") })
			})
		})
		_ = t.patch(ctx, ref, e.path, e.old)
		if t.recover(ctx); took {
			return e.String(), tried
		}
	}
	return "", tried
}
