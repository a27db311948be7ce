// Package check runs an operator on the sandbox, and judges from the API server's side whether it behaves.
package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/opwright/opwright/internal/kit/localrun"
	"github.com/opwright/opwright/internal/kit/programs"
	"github.com/opwright/opwright/internal/kit/sandbox"
	"github.com/opwright/opwright/internal/kube"
)

// Options are the flags of `opwright check`.
type Options struct {
	Command, Script string
	Paths           localrun.Paths
	// Timeout bounds the wait for the samples to become ready, and Rest is how long nothing may change after that.
	Timeout, Rest, Period time.Duration
	Say                   func(format string, args ...any)
}

// trial is one run of all properties.
type trial struct {
	Options
	*subject
	*Report
	sandbox  *sandbox.Sandbox
	account  *sandbox.Account
	observer *observer
	running  *running
	// earlierLogs are those of processes that have been stopped.
	earlierLogs string

	// given are the objects that the check made itself, and resources those of them that the operator serves.
	given     map[kube.ID]bool
	resources []kube.Ref
	applied   time.Time
	// patience is how long the operator gets to react, and pause the longest that it has been silent while at work.
	patience, pause time.Duration
	restless        bool
	// startUpShows says that a pass with nothing to do leaves a trace.
	startUpShows bool
}

// Run fails only if the check cannot be made. What the operator does wrong is in the report.
func Run(ctx context.Context, o Options) (report *Report, err error) {
	began := time.Now()
	scratch, err := os.MkdirTemp("", "opwright-check-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	t := &trial{Options: o, Report: newReport(), given: map[kube.ID]bool{}}
	if t.subject, err = readSubject(o, scratch); err != nil {
		return nil, err
	}
	err = t.prepare(ctx)
	if t.sandbox != nil {
		defer func() { err = errors.Join(err, t.sandbox.Stop()) }()
	}
	if err != nil {
		return nil, err
	}
	ctx, stopObserving := context.WithCancel(ctx)
	defer stopObserving()
	defer t.stop()
	reason, err := t.judge(ctx)
	if err = cmp.Or(context.Cause(ctx), err); err != nil {
		return nil, err
	}
	t.stop()
	t.set(Permissions, t.permissions())
	t.set(KeepsSecret, t.keepsSecrets())
	if err := t.judgeConfinement(ctx, reason == ""); err != nil {
		return nil, err
	}
	t.close(reason, time.Since(began), t.mask())
	return t.Report, nil
}

func (t *trial) prepare(ctx context.Context) error {
	program, err := programs.Find("opwright-sandbox")
	if err != nil {
		return err
	}
	t.Say("Starting the sandbox. No container runs there: a stand-in marks workloads ready.")
	starting, ctx := errgroup.WithContext(ctx)
	starting.Go(func() (err error) {
		if t.sandbox, err = sandbox.Start(ctx, program, sandbox.WithPods); err != nil {
			return err
		}
		return t.install(ctx)
	})
	starting.Go(func() error { return t.build(ctx, t.Command) })
	return starting.Wait()
}

// judge goes through the properties that need the operator, and says why if it could not reach all.
func (t *trial) judge(ctx context.Context) (reason string, err error) {
	if t.observer, err = observe(ctx, t.sandbox.Cluster); err != nil {
		return "", err
	}
	if err := t.start(ctx); err != nil {
		return "", err
	}
	t.Say("Applying the samples")
	result, err := t.converges(ctx)
	if t.set(Converges, result); err != nil || result.Verdict != Passed {
		return "the samples did not converge", err
	}
	// Restarts comes before Repairs, which deletes the credentials that a restart must keep.
	for _, phase := range []struct {
		property string
		judge    func(context.Context) Result
	}{{Rests, t.rests}, {Restarts, t.restarts}, {Resyncs, t.resyncs}, {Notices, t.notices}, {Repairs, t.repairs}, {"", t.runSteps}, {CleansUp, t.cleansUp}} {
		if phase.property != "" {
			t.Say("Checking: %s", phase.property)
		}
		result := phase.judge(ctx)
		if crash := t.crash(); crash != "" {
			t.set(Converges, failed("%s", crash))
			return fmt.Sprint("the operator crashed during ", cmp.Or(phase.property, "the steps")), nil
		} else if phase.property != "" {
			t.set(phase.property, result)
		}
	}
	return "", nil
}

func (t *trial) judgeConfinement(ctx context.Context, isSound bool) error {
	if refusal := t.refusal(); refusal != "" {
		t.set(Confines, notJudged("%s", refusal))
		return nil
	}
	if !isSound {
		return nil
	}
	t.Say("Checking: %s", Confines)
	result, err := t.confines(ctx)
	t.set(Confines, result)
	return cmp.Or(context.Cause(ctx), err)
}

// within reports whether something comes to hold in time. A crash ends the wait.
func (t *trial) within(ctx context.Context, limit time.Duration, holds func() bool) (held bool) {
	_ = sandbox.Until(ctx, limit, func() (bool, error) {
		held = holds()
		return held || t.running.hasExited(), nil
	})
	return held
}
