// Package charts loads a chart once, follows its files, and renders it with Helm's engine.
package charts

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"
)

const pollEvery = 2 * time.Second

// Source is a chart folder or archive that may change while the operator runs.
type Source struct {
	path string

	mu      sync.Mutex
	stamp   uint64
	chart   *Chart
	failure error
}

// Open loads a chart.
func Open(path string) (*Source, error) {
	s := &Source{path: path}
	if _, err := os.Stat(path); err != nil {
		return nil, fmt.Errorf("give a chart folder or .tgz, relative to the working directory: %w", err)
	}
	_, err := s.Reload()
	return s, err
}

// Current returns the chart as last loaded. If the files no longer load, it returns the last good chart and why.
func (s *Source) Current() (*Chart, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.chart, s.failure
}

// Reload is Current after a look at the files.
func (s *Source) Reload() (*Chart, error) {
	stamp := s.stampFiles()
	s.mu.Lock()
	defer s.mu.Unlock()
	// Files that change while they are read are read again, since half a copy would be released as it is.
	for stamp != s.stamp {
		loaded, err := Load(s.path)
		s.stamp = stamp
		if s.chart != nil {
			time.Sleep(100 * time.Millisecond)
		}
		if stamp = s.stampFiles(); stamp != s.stamp {
			continue
		}
		if s.failure = err; err == nil && (s.chart == nil || loaded.Digest != s.chart.Digest) {
			s.chart = loaded
		}
	}
	return s.chart, s.failure
}

// Follow calls changed after each change to the chart, until ctx ends.
func (s *Source) Follow(ctx context.Context, changed func()) {
	seen, failure := s.Current()
	for ticks := time.Tick(pollEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		if chart, err := s.Reload(); chart != seen || (err == nil) != (failure == nil) {
			seen, failure = chart, err
			changed()
		}
	}
}

func (s *Source) stampFiles() uint64 {
	sum := xxhash.New()
	var visit func(root string, links int)
	visit = func(root string, links int) {
		_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, _ error) error {
			info, err := os.Stat(path)
			switch {
			case err != nil:
				_, _ = fmt.Fprint(sum, path, err)
			case !info.IsDir():
				_, _ = fmt.Fprint(sum, path, info.Size(), info.ModTime().UnixNano())
			case entry.Name() == ".git":
				return fs.SkipDir
			case entry.Type()&fs.ModeSymlink != 0 && links < 4:
				visit(path+string(filepath.Separator), links+1)
			}
			return nil
		})
	}
	visit(s.path, 0)
	return sum.Sum64()
}
