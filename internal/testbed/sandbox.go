// Package testbed starts a sandbox, runs operators on it under service accounts, and tells what they asked of it.
package testbed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

// Sandbox is a running opwright-sandbox.
type Sandbox struct {
	*Cluster
	// Dir is private, and goes with the sandbox.
	Dir string

	process *Process
	audit   auditLog
}

// Start runs the sandbox program with its stand-in for workloads, and waits until it is ready.
func Start(ctx context.Context, program string) (*Sandbox, error) {
	dir, err := os.MkdirTemp("", "opwright-")
	if err != nil {
		return nil, err
	}
	s, kubeconfig := &Sandbox{Dir: dir}, filepath.Join(dir, "admin.kubeconfig")
	s.audit.path = filepath.Join(dir, "audit.log")
	cmd := exec.Command(program, "--simulate-workloads", "--kubeconfig", kubeconfig, "--audit-log", s.audit.path)
	if s.process, err = Run(cmd, dir); err != nil {
		return nil, errors.Join(fmt.Errorf("starting the sandbox, which `make build` makes: %w", err), os.RemoveAll(dir))
	}
	if err := s.connect(ctx, kubeconfig); err != nil {
		return nil, errors.Join(err, s.Stop())
	}
	return s, nil
}

func (s *Sandbox) connect(ctx context.Context, kubeconfig string) (err error) {
	err = Until(ctx, 3*time.Minute, func() (bool, error) {
		select {
		case <-s.process.Exited():
			return false, fmt.Errorf("it stopped: %s", s.process.Output())
		default:
			_, err := os.Stat(kubeconfig)
			return err == nil, nil
		}
	})
	if err != nil {
		return fmt.Errorf("waiting for the sandbox: %w", err)
	}
	s.Cluster, err = Connect(kubeconfig)
	return err
}

// Stop ends the sandbox and removes its files.
func (s *Sandbox) Stop() error { return errors.Join(s.process.Stop(), os.RemoveAll(s.Dir)) }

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
