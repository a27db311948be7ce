// Package dev runs a project's operator and samples as a cluster would, and starts over when a file is saved.
package dev

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/opwright/opwright/internal/fsutil"
	"github.com/opwright/opwright/internal/kit/generate"
	"github.com/opwright/opwright/internal/kit/localrun"
	"github.com/opwright/opwright/internal/kit/programs"
	"github.com/opwright/opwright/internal/kit/project"
	"github.com/opwright/opwright/internal/kit/sandbox"
	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/status"
)

const poll = 100 * time.Millisecond

// Folders that hold no source of the operator, or change as it runs.
var unwatched = []string{"bin", "dist", "vendor", "bundle", "collections", "node_modules", "__pycache__", ".venv", ".idea"}

// Options are the flags of `opwright dev`.
type Options struct {
	// Kubeconfig is empty for the sandbox.
	Kubeconfig string
	Paths      localrun.Paths
	Verbose    bool
	Out        io.Writer
}

type session struct {
	*sandbox.Cluster
	*printer
	project   *project.Project
	paths     localrun.Paths
	scratch   string
	objects   *objects
	operator  *operator
	samples   *samples
	isSandbox bool
}

// Run goes on until ctx ends, and then removes all that it made.
func Run(ctx context.Context, p *project.Project, o Options) (err error) {
	s := &session{project: p, paths: o.Paths, printer: &printer{out: o.Out, verbose: o.Verbose}}
	s.objects, s.samples = &objects{session: s}, &samples{shown: map[kube.Ref]status.Condition{}}
	if s.scratch, err = os.MkdirTemp("", "opwright-dev-"); err != nil {
		return err
	}
	defer os.RemoveAll(s.scratch)
	disconnect, err := s.connect(ctx, o.Kubeconfig)
	if err != nil {
		return unlessInterrupted(ctx, err)
	}
	defer func() { err = errors.Join(err, disconnect()) }()
	if err := s.load(ctx); err != nil {
		return unlessInterrupted(ctx, err)
	}
	s.say("Watching for saved files. Ctrl-C stops, and removes all that was made.")
	for stamp := sources(); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(poll):
		}
		s.show(ctx)
		if sources() != stamp {
			stamp = s.reload(ctx)
		}
	}
}

func sources() uint64 { return fsutil.Stamp(".", unwatched...) }

func unlessInterrupted(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func (s *session) connect(ctx context.Context, kubeconfig string) (disconnect func() error, err error) {
	if kubeconfig != "" {
		if s.Cluster, err = sandbox.Connect(kubeconfig); err != nil {
			return nil, err
		}
		s.say("Using the cluster at %s", s.Config.Host)
		return func() error { return s.removeAll(context.WithoutCancel(ctx)) }, nil
	}
	program, err := programs.Find("opwright-sandbox")
	if err != nil {
		return nil, err
	}
	s.say("Starting the sandbox. No container runs there: a stand-in marks workloads ready.")
	plane, err := sandbox.Start(ctx, program, sandbox.WithPods)
	if err != nil {
		return nil, err
	}
	s.Cluster, s.isSandbox = plane.Cluster, true
	s.say("To look inside: export KUBECONFIG=%s", s.Kubeconfig)
	return func() error {
		s.stopOperator()
		return plane.Stop()
	}, nil
}

// reload reports a mistake and waits for the next save. It returns the state of the files that it went by.
func (s *session) reload(ctx context.Context) (stamp uint64) {
	// An editor saves in several steps, and a checkout writes many files.
	for stamp != sources() {
		stamp = sources()
		time.Sleep(30 * time.Millisecond)
	}
	s.say("Reloading")
	p, err := project.Open()
	if err == nil {
		s.project = p
		err = s.generate()
	}
	// What was generated just now is no reason for another reload.
	if stamp = sources(); err == nil {
		err = s.start(ctx)
	}
	if err != nil && ctx.Err() == nil {
		s.say("Error: %v", err)
	}
	return stamp
}

func (s *session) load(ctx context.Context) error {
	if err := s.generate(); err != nil {
		return err
	}
	return s.start(ctx)
}

// generate leaves a Go project of Operator SDK's to its own pinned tools.
func (s *session) generate() error {
	if s.project.Kind() == project.Go && !s.project.IsOurs() {
		return nil
	}
	return generate.All(s.project)
}

func (s *session) start(ctx context.Context) error {
	next, err := s.prepareOperator(ctx)
	if err != nil {
		return err
	}
	if err := s.install(ctx, next); err != nil {
		return fmt.Errorf("installing the manifests: %w", err)
	}
	s.stopOperator()
	if s.isSandbox {
		next.AddPod(ctx, s.Cluster)
	}
	if err := s.startOperator(ctx, next); err != nil {
		return err
	}
	return s.applySamples(ctx, next)
}

func (s *session) show(ctx context.Context) {
	s.showLog()
	s.showSamples(ctx)
}
