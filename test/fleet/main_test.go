// Package fleet puts the built runtimes under faults and under load, on a sandbox of its own. It needs Linux.
//
// `make test` runs the quick set. docs/fleet.md has the long one and the benchmarks.
package fleet

import (
	"context"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/opwright/opwright/internal/kit/sandbox"
)

var (
	long     = flag.Bool("long", false, "put each fault at each write, instead of a sample")
	patience = flag.Duration("patience", 4*time.Minute, "how long to wait for any one thing")
	seed     = flag.Uint64("seed", 1, "chooses among faults")

	plane   *sandbox.Sandbox
	root, _ = filepath.Abs("../..")

	//go:embed testdata/cluster.yaml
	clusterSetUp string
)

func TestMain(m *testing.M) {
	flag.Parse()
	code, err := runOnSandbox(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	injected.print()
	os.Exit(code)
}

func runOnSandbox(m *testing.M) (code int, err error) {
	data, err := os.MkdirTemp("", "opwright-data-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(data)
	if plane, err = sandbox.Start(context.Background(), program("opwright-sandbox"), "--data-dir", data, "--port", freePort()); err != nil {
		return 0, err
	}
	if err = plane.CreateAll(context.Background(), "", clusterSetUp); err == nil {
		code = m.Run()
	}
	return code, errors.Join(err, plane.Stop())
}

func program(name string) string { return filepath.Join(root, "bin", name) }

// tally counts the faults that were really injected.
type tally struct {
	sync.Mutex
	counts map[string]int
}

var injected = tally{counts: map[string]int{}}

func (t *tally) add(w *world, fault string) {
	t.Lock()
	defer t.Unlock()
	t.counts[w.runtime+": "+fault]++
	w.faults.Add(1)
}

func (t *tally) print() {
	total := 0
	for _, fault := range slices.Sorted(maps.Keys(t.counts)) {
		fmt.Printf("%5d  %s\n", t.counts[fault], fault)
		total += t.counts[fault]
	}
	if total > 0 {
		fmt.Printf("%5d  faults injected with -seed=%d\n", total, *seed)
	}
}
