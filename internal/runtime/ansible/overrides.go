package ansible

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
)

// The callback overrides.py leaves a variable's name in this file of the run's folder when it stops the run.
const overrideFile = "override"

// undeclared takes the spec's key behind each variable, and keeps those that the kind's schema does not name.
//
// Extra variables outrank all others. Where a CRD lets any key through, a resource could so replace what a role has put into
// `vars`, `set_fact` or `register`, such as the namespace to write in. A key that the schema names is one that the author offers.
func (r *run) undeclared(keys map[string]string) map[string]string {
	if r.settings.specOverrides || isBuiltIn(r.Group) || len(keys) == 0 {
		return nil
	}
	declared := r.declaredKeys(r.ctx)
	maps.DeleteFunc(keys, func(_, key string) bool { return declared.Has(key) })
	return keys
}

// refusedOverride returns an error if the run was stopped for one of the undeclared keys.
func (r *run) refusedOverride(folder string, undeclared map[string]string) error {
	name, _ := os.ReadFile(filepath.Join(folder, overrideFile))
	key, refused := undeclared[string(name)]
	if !refused {
		return nil
	}
	// The CRD may have gained the key since its schema was read.
	r.declared.Store(nil)
	return fmt.Errorf("the key %q in spec would replace the variable %s, which the operator's role or playbook sets itself: "+
		"remove the key. To allow it, the operator's owner declares it in the CRD's schema or the role's defaults, "+
		"or sets `specOverrides: true` in watches.yaml", key, name)
}

// declaredKeys reads the keys of the spec from OpenAPI, which unlike the CRD every account may read.
// While it cannot be read, no key counts as declared.
func (k *kind) declaredKeys(ctx context.Context) sets.Set[string] {
	if known := k.declared.Load(); known != nil {
		return *known
	}
	var document struct {
		Components struct {
			Schemas map[string]struct {
				Kinds      []schema.GroupVersionKind `json:"x-kubernetes-group-version-kind"`
				Properties struct {
					Spec struct{ Properties map[string]struct{} }
				}
			}
		}
	}
	text, err := k.Client.Discovery.RESTClient().Get().AbsPath("/openapi/v3/apis", k.Group, k.Version).
		SetHeader("Accept", "application/json").DoRaw(ctx)
	if err != nil || json.Unmarshal(text, &document) != nil {
		return nil
	}
	for _, each := range document.Components.Schemas {
		if slices.Contains(each.Kinds, k.GroupVersionKind) {
			declared := sets.KeySet(each.Properties.Spec.Properties)
			k.declared.Store(&declared)
			return declared
		}
	}
	return nil
}
