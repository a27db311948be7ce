// Package sandbox starts a sandbox, runs operators on it under service accounts, and tells what they asked of it.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"
)

const (
	// WithPods is the flag with which workloads get pods, and commands in those succeed.
	WithPods = "--simulate-pods"
	// StandIn is the annotation of such a pod.
	StandIn = "sandbox.opwright.io/stand-in"
)

// Sandbox is a running opwright-sandbox.
type Sandbox struct {
	*Cluster
	// Dir is private, and goes with the sandbox.
	Dir string

	command []string
	process *Process
	audit   auditLog
}

// Start runs the sandbox program with its stand-in for workloads, and waits until it is ready.
func Start(ctx context.Context, program string, flags ...string) (*Sandbox, error) {
	dir, err := os.MkdirTemp("", "opwright-")
	if err != nil {
		return nil, err
	}
	s := &Sandbox{Dir: dir}
	s.audit.path = filepath.Join(dir, "audit.log")
	s.command = append([]string{program, "--simulate-workloads", "--kubeconfig", s.kubeconfig(), "--audit-log", s.audit.path}, flags...)
	if err = s.run(ctx); err == nil {
		s.Cluster, err = Connect(s.kubeconfig())
	}
	if err != nil {
		return nil, errors.Join(err, s.Stop())
	}
	return s, nil
}

func (s *Sandbox) kubeconfig() string { return filepath.Join(s.Dir, "admin.kubeconfig") }

// AuditLog is the file that has the requests of service accounts.
func (s *Sandbox) AuditLog() string { return s.audit.path }

// Restart kills a sandbox that was started with --data-dir, and brings it back at the same address.
func (s *Sandbox) Restart(ctx context.Context) error {
	s.process.Kill()
	server, err := url.Parse(s.Config.Host)
	if err = errors.Join(err, os.Remove(s.kubeconfig())); err != nil {
		return err
	}
	return s.run(ctx, "--port", server.Port())
}

func (s *Sandbox) run(ctx context.Context, flags ...string) (err error) {
	if s.process, err = Run(exec.Command(s.command[0], slices.Concat(s.command[1:], flags)...), s.Dir); err != nil {
		return fmt.Errorf("starting the sandbox, which `make build` makes: %w", err)
	}
	err = Until(ctx, 3*time.Minute, func() (bool, error) {
		select {
		case <-s.process.Exited():
			return false, fmt.Errorf("it stopped: %s", s.process.Output())
		default:
			_, err := os.Stat(s.kubeconfig())
			return err == nil, nil
		}
	})
	if err != nil {
		return fmt.Errorf("waiting for the sandbox: %w", err)
	}
	return nil
}

// Stop ends the sandbox and removes its files.
func (s *Sandbox) Stop() (err error) {
	if s.process != nil {
		err = s.process.Stop()
	}
	return errors.Join(err, os.RemoveAll(s.Dir))
}

// Until polls until something holds.
func Until(ctx context.Context, limit time.Duration, holds func() (bool, error)) error {
	deadline := time.After(limit)
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		if done, err := holds(); done || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-deadline:
			return fmt.Errorf("not within %s", limit)
		case <-time.After(pause):
		}
	}
}
