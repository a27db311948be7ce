// Package watches reads watches.yaml: the keys that all runtimes share, and those that one adds.
package watches

import (
	"errors"
	"fmt"
	"maps"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Watch is the part of an entry that the loop needs.
type Watch struct {
	schema.GroupVersionKind
	Selector   labels.Selector
	Dependents bool
	// Period is zero where the flag applies.
	Period time.Duration
	// ServiceAccount, if set, names the account in each resource's namespace whose rights the work is done with.
	ServiceAccount string
}

// Entry is one item of the file, with the settings of one runtime.
type Entry[T any] struct {
	Watch
	Settings T
}

// Format is what a runtime adds to the file.
type Format[T any] struct {
	// Keys gives the readers that fill in settings.
	Keys     func(settings *T) Keys
	Required []string
	// Expand, if set, rewrites the file's text.
	Expand func(string) string
	// Complete, if set, checks an entry whose keys were all read.
	Complete func(entry *Entry[T], item Value) error
}

// Load reads a file. Each error and warning starts with its file and line.
func Load[T any](path string, format Format[T]) (entries []Entry[T], warnings []string, err error) {
	f := &file{path: path}
	items, err := f.items(format.Expand)
	if err != nil {
		return nil, nil, err
	}
	if len(items) == 0 {
		f.warnings = append(f.warnings, path+": no kind is listed, so nothing is watched")
	}
	var faults []error
	first := map[schema.GroupVersionKind]int{}
	for _, item := range items {
		entry := Entry[T]{Watch: Watch{Selector: labels.Everything(), Dependents: true}}
		keys := entry.keys()
		maps.Copy(keys, format.Keys(&entry.Settings))
		err := item.Fields(keys, append([]string{"version", "kind"}, format.Required...)...)
		if err == nil && format.Complete != nil {
			err = format.Complete(&entry, item)
		}
		if err != nil {
			faults = append(faults, err)
		} else if line, repeated := first[entry.GroupVersionKind]; repeated {
			faults = append(faults, item.Errorf("duplicate kind: %s in %s is already watched at line %d, remove one entry",
				entry.Kind, entry.GroupVersion(), line))
		} else {
			first[entry.GroupVersionKind] = item.line
		}
		entries = append(entries, entry)
	}
	return entries, f.warnings, errors.Join(faults...)
}

func (w *Watch) keys() Keys {
	return Keys{
		"group": Into(&w.Group), "version": Into(&w.Version), "kind": Into(&w.Kind),
		"watchDependentResources": Into(&w.Dependents),
		"reconcilePeriod":         Duration(&w.Period),
		"serviceAccount": func(v Value) error {
			if err := Into(&w.ServiceAccount)(v); err != nil {
				return err
			}
			if len(validation.IsDNS1123Subdomain(w.ServiceAccount)) > 0 {
				return fmt.Errorf("%q cannot name a service account: give its name alone, with no namespace", w.ServiceAccount)
			}
			return nil
		},
		"selector": func(v Value) (err error) {
			var selector metav1.LabelSelector
			if err := v.Fields(Keys{"matchLabels": Into(&selector.MatchLabels), "matchExpressions": Into(&selector.MatchExpressions)}); err != nil {
				return err
			}
			w.Selector, err = metav1.LabelSelectorAsSelector(&selector)
			return err
		},
	}
}

// Duration reads a value with ParsePeriod.
func Duration(target *time.Duration) func(Value) error {
	return func(v Value) (err error) {
		*target, err = ParsePeriod(fmt.Sprint(v.Data))
		return err
	}
}

// ParsePeriod reads a duration that is not negative.
func ParsePeriod(text string) (time.Duration, error) {
	period, err := time.ParseDuration(text)
	if err != nil || period < 0 {
		return 0, fmt.Errorf("%q is not a valid duration: write it like 30s, 5m or 1h", text)
	}
	return period, nil
}
