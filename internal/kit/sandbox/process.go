package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"
)

const stopPatience = 40 * time.Second

// Process is a running program whose output goes to a file.
type Process struct {
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
	err    error // set before exited closes
}

// Run starts cmd, with its output in a new file in dir.
func Run(cmd *exec.Cmd, dir string) (*Process, error) {
	log, err := os.CreateTemp(dir, "*.log")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	// Ctrl-C is for the caller, which then stops its processes in order.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	endWithParent(cmd.SysProcAttr)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &Process{cmd: cmd, log: log.Name(), exited: make(chan struct{})}
	go func() {
		defer close(p.exited)
		p.err = cmd.Wait()
	}()
	return p, nil
}

// PID is the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Output is all that it has printed so far.
func (p *Process) Output() string {
	text, _ := os.ReadFile(p.log)
	return string(text)
}

// Log is the file that has its output.
func (p *Process) Log() string { return p.log }

// Exited is closed when the process has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Stop asks the process to end, and returns how it did.
func (p *Process) Stop() error {
	_ = p.cmd.Process.Signal(syscall.SIGTERM)
	select {
	case <-p.exited:
		return p.err
	case <-time.After(stopPatience):
		p.Kill()
		return fmt.Errorf("%s did not stop within %s", p.cmd.Path, stopPatience)
	}
}

// Kill ends the process with no warning, as when its node is lost.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill()
	<-p.exited
}
