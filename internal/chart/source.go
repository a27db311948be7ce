// Package chart loads a chart once, follows its files, and renders it with Helm's engine.
package chart

import (
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/opwright/opwright/internal/fsutil"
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
	stamp := fsutil.Stamp(s.path)
	s.mu.Lock()
	defer s.mu.Unlock()
	// Files that change while they are read are read again, since half a copy would be released as it is.
	for stamp != s.stamp {
		loaded, err := Load(s.path)
		s.stamp = stamp
		if s.chart != nil {
			time.Sleep(100 * time.Millisecond)
		}
		if stamp = fsutil.Stamp(s.path); stamp != s.stamp {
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
