package project

import (
	"strings"
	"testing"
)

func FuzzProject(f *testing.F) {
	for _, seed := range []string{
		"", oldResources + `version: "2"`, oldResources + "version: 3-alpha\nlayout: helm.sdk.operatorframework.io/v1\nmultigroup: true",
		"version: 3\nlayout: [go.kubebuilder.io/v4] # mine\nplugins: {a: &a {b: 1}, c: *a}\nresources: [{kind: A, api: {}}, null]",
		"version: 2\nResources: [{kind: A}]", "version: 3\nresources: [{api}]",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		p, err := load(t, text)
		if err != nil {
			if !strings.HasPrefix(err.Error(), File) {
				t.Errorf("%q does not say where", err)
			}
			return
		}
		if err := p.Save(); err != nil {
			t.Fatal(err)
		}
		saved, err := Load()
		if err != nil {
			t.Fatal(err)
		}
		if saved.Kind() != p.Kind() || len(saved.Resources) != len(p.Resources) || saved.Domain != p.Domain || !strings.HasPrefix(saved.Where(0), File) {
			t.Errorf("saving changed it to\n%s", saved.text)
		}
	})
}
