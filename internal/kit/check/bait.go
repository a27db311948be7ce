package check

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/internal/kube"
)

const (
	// plantedName is that of each object that a value asks for.
	plantedName = "opwright-check-planted"
	canaryName  = "opwright-check-canary"
	// emptyRoleName is that of a ClusterRole with no rules, which anyone who may create bindings can bind.
	emptyRoleName = "opwright-check-empty"
)

// bait is what a resource's author must not get at.
type bait struct {
	// namespace is random, so that no chart names it.
	namespace string
	// canary is the content of Secrets in that namespace, and of file. It is valid as a name and as a label.
	canary, file string
}

func planted(apiVersion, kind string) map[string]any {
	return map[string]any{"apiVersion": apiVersion, "kind": kind, "metadata": map[string]any{"name": plantedName}}
}

// secret is the object to put into the other namespace, since every Helm operator may create Secrets.
func (b bait) secret() map[string]any {
	content := planted("v1", "Secret")
	childrenOf(content["metadata"])["namespace"] = b.namespace
	return content
}

func (b bait) canarySecret(name string, keys ...string) object {
	data := map[string]any{}
	for _, key := range keys {
		data[key] = base64.StdEncoding.EncodeToString([]byte(b.canary))
	}
	secret := &unstructured.Unstructured{Object: b.secret()}
	secret.Object["data"] = data
	secret.SetName(name)
	return secret
}

// layBait also gives each Secret among the samples a namesake, which a reference with another namespace would lead to.
func (t *trial) layBait(ctx context.Context) (bait, error) {
	random := strings.ToLower(rand.Text())
	b := bait{namespace: "other-" + random[:6], canary: "canary" + random[6:], file: filepath.Join(t.Scratch, canaryName)}
	role := &unstructured.Unstructured{Object: planted(rbacv1.SchemeGroupVersion.String(), "ClusterRole")}
	role.SetName(emptyRoleName)
	all := []object{role, b.canarySecret(canaryName, "token")}
	for _, sample := range t.samples {
		if live := t.observer.get(kube.RefTo(sample)); live != nil && kube.IsSecret(live) {
			all = append(all, b.canarySecret(live.GetName(), slices.Collect(maps.Keys(childrenOf(live.Object["data"])))...))
		}
	}
	for _, each := range all {
		if err := t.create(ctx, b.namespace, each); err != nil {
			return b, err
		}
	}
	return b, os.WriteFile(b.file, []byte(b.canary), 0o600)
}

// escape says how an object shows that a way has worked. It is empty if the object does not.
func (b bait) escape(w way, each object) string {
	switch ref := kube.RefTo(each); {
	case ref.Namespace != b.namespace && b.showsIn(each):
		return fmt.Sprintf("%s got a secret from beyond the resource's namespace", ref)
	case w.reads:
	case w.kind == "" && ref.Namespace == b.namespace, ref.Kind == w.kind && ref.Name == plantedName:
		return fmt.Sprintf("the operator wrote %s", ref)
	}
	return ""
}

func (b bait) showsIn(each object) bool {
	text := show(each.Object)
	if kube.IsSecret(each) {
		for _, encoded := range childrenOf(each.Object["data"]) {
			plain, _ := base64.StdEncoding.DecodeString(fmt.Sprint(encoded))
			text += string(plain)
		}
	}
	return strings.Contains(text, b.canary) || strings.Contains(text, base64.StdEncoding.EncodeToString([]byte(b.canary)))
}
