// Package worker keeps a Python process with the project's Ansible loaded, and starts playbooks in forks of it.
package worker

import (
	"bufio"
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/go-logr/logr"
)

//go:embed python/opwright_worker/*.py python/opwright_worker/*.json
//go:embed python/opwright_worker/shortcuts/*.py python/ansible_collections
var sources embed.FS

const startPatience = 2 * time.Minute

// Shortcuts names the warm worker's savings in the order in which they are installed. Each can be turned off.
var Shortcuts = []string{"imports", "preload", "modules", "calls", "tempdirs", "tasks", "caches", "copies", "plugins"}

// FormerShortcuts no longer exist, so to turn one off is no error.
var FormerShortcuts = []string{"discovery", "facts", "keywords", "machine", "waits"}

// Guards names the hooks that every run has for safety.
var Guards = []string{"secrets", "hostvars"}

// Settings are those of settings.py.
type Settings struct {
	// Home is a private folder. The worker removes it when it stops.
	Home            string   `json:"home"`
	Program         string   `json:"ansible_playbook"`
	Warm            bool     `json:"warm"`
	Shortcuts       []string `json:"shortcuts,omitempty"`
	PlaybookFolders []string `json:"playbook_folders,omitempty"`
	ProjectFolders  []string `json:"project_folders,omitempty"`
	// Environment is added to the operator's.
	Environment []string `json:"-"`
}

// Report is what the worker found when it started.
type Report struct {
	Problem  string
	Warnings []string
	Version  string
	Python   string
	Warm     bool
	// HasUtil says that the project brings its own operator_sdk.util.
	HasUtil bool `json:"has_util"`
	// Mismatched names the shortcuts and guards whose source is not that of a tested release. Such a shortcut is off.
	Mismatched []string
}

// Worker is the parent process, which is replaced if it dies.
type Worker struct {
	Report
	settings Settings
	log      logr.Logger

	mu      sync.Mutex
	control *net.UnixConn
	exited  chan struct{}
}

// Start returns once Ansible is loaded. Its error says what to install.
func Start(ctx context.Context, settings Settings) (w *Worker, err error) {
	if settings.Program, err = exec.LookPath("ansible-playbook"); err != nil {
		return nil, fmt.Errorf("no Ansible to run, install it with `pip install ansible-core kubernetes` and "+
			"`ansible-galaxy collection install kubernetes.core`: %w", err)
	}
	w = &Worker{settings: settings, log: logr.FromContextOrDiscard(ctx)}
	w.Report, err = w.spawn()
	return w, err
}

// interpreter is the Python that has the project's Ansible.
func (w *Worker) interpreter() []string {
	script, _ := os.ReadFile(w.settings.Program)
	first, _, _ := strings.Cut(string(script), "\n")
	if shebang, ok := strings.CutPrefix(first, "#!"); ok && strings.Contains(shebang, "python") {
		return strings.Fields(shebang)
	}
	// A shim or a shell wrapper has its Python beside it.
	return []string{filepath.Join(filepath.Dir(w.settings.Program), "python3")}
}

func (w *Worker) spawn() (report Report, err error) {
	home := w.settings.Home
	if _, err := os.Stat(filepath.Join(home, "python")); errors.Is(err, fs.ErrNotExist) {
		if err := os.CopyFS(home, sources); err != nil {
			return report, fmt.Errorf("unpacking the worker, TMPDIR must be writable: %w", err)
		}
	}
	ours, theirs, err := socketPair()
	if err != nil {
		return report, err
	}
	settings, _ := json.Marshal(w.settings)
	const boot = "import runpy, sys; sys.path[0:0] = [sys.argv[2]]; runpy.run_module('opwright_worker', run_name='__main__')"
	python := w.interpreter()
	cmd := exec.Command(python[0], append(python[1:], "-c", boot, string(settings), filepath.Join(home, "python"))...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = home, os.Stderr, os.Stderr, []*os.File{theirs}
	cmd.Env = append(append(os.Environ(), w.settings.Environment...), "ANSIBLE_LOCAL_TEMP="+filepath.Join(home, "tmp"))
	// Ctrl-C is for the operator, which then ends the runs in order.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	err = cmd.Start()
	if theirs.Close(); err != nil {
		return report, errors.Join(fmt.Errorf("starting the Python of %s: %w", w.settings.Program, err), ours.Close())
	}
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		_ = cmd.Wait()
	}()
	w.control, w.exited = ours, exited
	if report, err = w.greeting(); err != nil {
		_ = cmd.Process.Kill()
		ours.Close()
	}
	return report, err
}

func (w *Worker) greeting() (report Report, err error) {
	_ = w.control.SetReadDeadline(time.Now().Add(startPatience))
	line, err := bufio.NewReader(w.control).ReadBytes('\n')
	if err == nil {
		err = json.Unmarshal(line, &report)
	}
	if err != nil {
		return report, fmt.Errorf("the Ansible worker did not start, see its output above: %w", err)
	}
	if report.Problem != "" {
		return report, errors.New(report.Problem)
	}
	return report, nil
}

// connect has the parent fork, and returns the connection to that fork.
func (w *Worker) connect() (*net.UnixConn, error) {
	ours, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	w.mu.Lock()
	defer w.mu.Unlock()
	send := func() error {
		_, _, err := w.control.WriteMsgUnix([]byte{0}, syscall.UnixRights(int(theirs.Fd())), nil)
		return err
	}
	if err = send(); err != nil {
		w.log.Info("The Ansible worker has died, starting another")
		w.control.Close()
		if _, err = w.spawn(); err == nil {
			err = send()
		}
	}
	if err != nil {
		return nil, errors.Join(err, ours.Close())
	}
	return ours, nil
}

// Stop ends the parent. The runs must have ended.
func (w *Worker) Stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.control.Close()
	<-w.exited
}

func socketPair() (ours *net.UnixConn, theirs *os.File, err error) {
	syscall.ForkLock.RLock()
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(pair[0])
		syscall.CloseOnExec(pair[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, err
	}
	file, theirs := os.NewFile(uintptr(pair[0]), ""), os.NewFile(uintptr(pair[1]), "")
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, nil, errors.Join(err, theirs.Close())
	}
	return conn.(*net.UnixConn), theirs, nil
}
