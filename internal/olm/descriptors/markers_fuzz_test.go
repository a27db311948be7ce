package descriptors

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/kubebuilder/v4/pkg/model/resource"

	"github.com/opwright/opwright/internal/fsutil"
)

const fuzzedTypes = `// +groupName=a.example.com
package v1

// +%[1]s:%[2]s
type Web struct {
	Spec struct {
		// +%[1]s:%[3]s
		Size int ` + "`json:\"size\"`" + `
	} ` + "`json:\"spec\"`" + `
}
`

func FuzzMarkers(f *testing.F) {
	f.Add(`displayName="A b",resources={{Pod,v1},{Service,v1,"a"}},order=1`, `type=spec,xDescriptors={"urn:a","urn:b"},order=2`)
	f.Add(`resources={{Pod}}`, `type=status,xDescriptors=a;b`)
	f.Add(`resources={{`, `type="`)
	folder := f.TempDir()
	if err := fsutil.Write(folder, fsutil.Tree{"go.mod": []byte("module a\n"), "types.go": []byte("package v1\n")}); err != nil {
		f.Fatal(err)
	}
	// Listing a package starts the go command, so it is done once.
	source := NewSource()
	if err := source.Load(folder); err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, ofKind, ofField string) {
		if strings.Contains(ofKind+ofField, "\n") {
			return
		}
		if err := os.WriteFile(filepath.Join(folder, "types.go"), fmt.Appendf(nil, fuzzedTypes, markerName, ofKind, ofField), 0o600); err != nil {
			t.Fatal(err)
		}
		clear(source.parsed)
		source.collector, source.roots[0].Syntax, source.roots[0].Errors = newCollector(), nil, nil
		owned, err := source.Describe(resource.Resource{GVK: resource.GVK{Group: "a", Domain: "example.com", Version: "v1", Kind: "Web"}})
		if err != nil && !strings.Contains(err.Error(), "types.go:") || err == nil && owned.Name != "webs.a.example.com" {
			t.Errorf("got %+v, %v", owned, err)
		}
	})
}
