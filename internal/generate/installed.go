package generate

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// sumsFile lists what was written, so that the next run can tell its own files from a person's.
const sumsFile = ".opwright-sums-v1"

// WriteChart replaces the chart in a folder. It removes files that it wrote and no longer does, and keeps all others.
func WriteChart(folder string, files map[string][]byte, force bool) error {
	listing, _ := os.ReadFile(filepath.Join(folder, sumsFile))
	written := map[string]string{}
	for line := range strings.Lines(string(listing)) {
		if sum, name, _ := strings.Cut(strings.TrimSpace(line), " "); filepath.IsLocal(name) {
			written[name] = sum
		}
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(files)), maps.Keys(written))
	for _, name := range names {
		if old, err := os.ReadFile(filepath.Join(folder, name)); err == nil && !force && sumOf(old) != written[name] {
			return fmt.Errorf("%s was edited: move the edit into config/, or overwrite it with --force", filepath.Join(folder, name))
		}
	}
	listing = nil
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		var err error
		if text, wanted := files[name]; wanted {
			listing, err = fmt.Appendln(listing, sumOf(text), name), write(filepath.Join(folder, name), text)
		} else {
			err = os.Remove(filepath.Join(folder, name))
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return write(filepath.Join(folder, sumsFile), listing)
}

func sumOf(text []byte) string { return fmt.Sprintf("%x", sha256.Sum256(text)) }
