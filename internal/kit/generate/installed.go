package generate

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opwright/opwright/internal/fsutil"
)

// sumsFile lists what was written, so that the next run can tell its own files from a person's.
const sumsFile = ".opwright-sums-v1"

// WriteChart replaces the chart in a folder. It removes files that it wrote and no longer does, and keeps all others.
func WriteChart(folder string, chart fsutil.Tree, force bool) error {
	listing, _ := os.ReadFile(filepath.Join(folder, sumsFile))
	written := map[string]string{}
	for line := range strings.Lines(string(listing)) {
		if sum, name, _ := strings.Cut(strings.TrimSpace(line), " "); filepath.IsLocal(name) {
			written[name] = sum
		}
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(chart)), maps.Keys(written))
	for _, name := range names {
		if old, err := os.ReadFile(filepath.Join(folder, name)); err == nil && !force && sumOf(old) != written[name] {
			return fmt.Errorf("%s was edited: move the edit into config/, or overwrite it with --force", filepath.Join(folder, name))
		}
	}
	listing = nil
	change := fsutil.Change{}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if change[filepath.Join(folder, name)] = chart[name]; chart[name] != nil {
			listing = fmt.Appendln(listing, sumOf(chart[name]), name)
		}
	}
	change[filepath.Join(folder, sumsFile)] = listing
	return change.Apply()
}

func sumOf(text []byte) string { return fmt.Sprintf("%x", sha256.Sum256(text)) }
