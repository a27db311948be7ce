package ansible

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/go-logr/logr"

	"github.com/opwright/opwright/internal/kube"
)

const (
	maxArtifactBytes = 64 << 20
	// What a run's folder and file take on disk beyond their content.
	artifactOverhead = 8 << 10
)

// artifacts keeps the output of recent runs where Operator SDK does, within one budget for all resources.
type artifacts struct {
	folders resourceFolders

	mu    sync.Mutex
	saved []artifact // oldest first
	bytes int
}

type artifact struct {
	folder string // of all the resource's artifacts
	id     string
	bytes  int
}

func (a *artifacts) folder(ref kube.Ref) string {
	return filepath.Join(a.folders.of(ref), artifactsName)
}

// save keeps a resource's last few outputs, or all if keep is zero. Failing at that does not fail the run.
func (a *artifacts) save(ctx context.Context, ref kube.Ref, output string, keep int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	latest := artifact{a.folder(ref), strconv.FormatInt(time.Now().UnixNano(), 10), len(output) + artifactOverhead}
	a.saved, a.bytes = append(a.saved, latest), a.bytes+latest.bytes
	if err := latest.write(output); err != nil {
		logr.FromContextOrDiscard(ctx).Info("The run's output was not kept", "error", err.Error())
	}
	runs := map[string]int{}
	for _, each := range a.saved {
		runs[each.folder]++
	}
	a.drop(func(old artifact) bool {
		if a.bytes <= maxArtifactBytes && (old.folder != latest.folder || keep <= 0 || runs[old.folder] <= keep) {
			return false
		}
		if runs[old.folder]--; runs[old.folder] == 0 {
			removeTree(old.folder)
		}
		return true
	})
}

func (a artifact) write(output string) error {
	folder, link := filepath.Join(a.folder, a.id), filepath.Join(a.folder, "latest")
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(folder, "stdout"), []byte(output), 0o600); err != nil {
		return err
	}
	_ = os.Remove(link)
	return os.Symlink(a.id, link)
}

func (a *artifacts) remove(ref kube.Ref) {
	a.mu.Lock()
	defer a.mu.Unlock()
	folder := a.folder(ref)
	a.drop(func(old artifact) bool { return old.folder == folder })
}

func (a *artifacts) drop(goes func(artifact) bool) {
	a.saved = slices.DeleteFunc(a.saved, func(old artifact) bool {
		if !goes(old) {
			return false
		}
		a.bytes -= old.bytes
		removeTree(filepath.Join(old.folder, old.id))
		return true
	})
}
