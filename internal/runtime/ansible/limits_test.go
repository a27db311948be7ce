package ansible

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/opwright/opwright/internal/kube"
)

func TestRunsFitTheMemoryLimit(t *testing.T) {
	for memory, want := range map[int64]int{128 << 20: 1, 512 << 20: 3, 768 << 20: 6, 64 << 30: 8} {
		if got := fit(8, memory); got != want {
			t.Errorf("%d MiB and 8 CPUs allow %d runs, want %d", memory>>20, got, want)
		}
	}
}

func TestOutputKeepsBothEnds(t *testing.T) {
	var o output
	for i := range 500_000 {
		o.add(fmt.Sprintln("line", i))
	}
	text := o.String()
	if len(text) > 4*outputEnds || !strings.HasPrefix(text, "line 0\n") || !strings.HasSuffix(text, "line 499999\n") || !strings.Contains(text, "left out ...]\nline ") {
		t.Errorf("kept %d bytes", len(text))
	}
}

func TestArtifactsShareOneBudget(t *testing.T) {
	a, text := &artifacts{folders: resourceFolders(t.TempDir())}, strings.Repeat("x", 1<<20)
	ref := func(i int) kube.Ref {
		return kube.Ref{APIVersion: "g/v1", Kind: "K", Namespace: "n", Name: fmt.Sprint(i)}
	}
	for i := range 100 {
		a.save(t.Context(), ref(i/2), text, 0)
	}
	var total int64
	_ = filepath.Walk(string(a.folders), func(_ string, info fs.FileInfo, _ error) error {
		total += info.Size()
		return nil
	})
	_, oldest := os.Stat(a.folder(ref(0)))
	_, newest := os.Stat(filepath.Join(a.folder(ref(49)), "latest/stdout"))
	if total > maxArtifactBytes || oldest == nil || newest != nil {
		t.Errorf("%d bytes are kept; the oldest gives %v and the newest %v", total, oldest, newest)
	}
}
