// Package e2e tests the built programs as users run them, on one sandbox. Run it with `make test`.
package e2e

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/opwright/opwright/internal/kit/sandbox"
)

const sharedGroup = "test.opwright.io"

var (
	plane   *sandbox.Sandbox
	root, _ = filepath.Abs("../..")

	//go:embed testdata/cluster.yaml
	clusterSetUp string
)

func TestMain(m *testing.M) {
	var err error
	if plane, err = sandbox.Start(context.Background(), program("opwright-sandbox")); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	setUp := strings.Join([]string{clusterSetUp, crd(sharedGroup, "Web"), crd(sharedGroup, "Site"), crd(sharedGroup, "Gadget")}, "\n---\n")
	code := 1
	if err = plane.CreateAll(context.Background(), "", setUp); err == nil {
		code = m.Run()
	}
	for _, err := range []error{err, plane.Stop()} {
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			code = 1
		}
	}
	os.Exit(code)
}

// program finds a built program. RUNTIMES_UNDER_TEST names a folder with other builds of the runtimes, such as those with the race detector.
func program(name string) string {
	if folder := os.Getenv("RUNTIMES_UNDER_TEST"); folder != "" && strings.HasSuffix(name, "-operator") {
		return filepath.Join(folder, name)
	}
	return filepath.Join(root, "bin", name)
}

const anyContent = "{type: object, x-kubernetes-preserve-unknown-fields: true}"

func crd(group, kind string) string {
	return fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[3]ss.%[1]s}
spec:
  group: %[1]s
  scope: Namespaced
  names: {kind: %[2]s, plural: %[3]ss}
  versions:
    - {name: v1, served: true, storage: true, subresources: {status: {}}, schema: {openAPIV3Schema: %[4]s}}
`, group, kind, strings.ToLower(kind), anyContent)
}
