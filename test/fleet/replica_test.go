package fleet

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"github.com/opwright/opwright/internal/kit/sandbox"
)

// Ports above those of test/e2e, and below those that the kernel hands out.
var lastPort atomic.Int32

func init() { lastPort.Store(int32(30100 + os.Getpid()%23*100)) }

// freePort skips those of another run of these tests.
func freePort() string {
	for {
		port := fmt.Sprint(lastPort.Add(1))
		if listener, err := net.Listen("tcp", "127.0.0.1:"+port); !errors.Is(err, syscall.EADDRINUSE) {
			if err == nil {
				listener.Close()
			}
			return port
		}
	}
}

// replica is an operator with an account of its own, through as many lives as a test gives it.
type replica struct {
	w                   *world
	name, home, metrics string
	account             *sandbox.Account
	kubeconfig          string
	flags, env          []string
	// wrapper, if set, is a command that the operator's is given to.
	wrapper []string
	// proxy is nil where it talks straight to the API server.
	proxy *proxy

	mu     sync.Mutex
	lives  []*sandbox.Process
	down   bool
	closed bool
}

func (w *world) newReplica(flags ...string) *replica {
	r := &replica{w: w, name: fmt.Sprint(w.ns, "-", len(w.replicas)), flags: flags, down: true}
	// A worker outlives its operator by a moment, so its folder goes only with the sandbox.
	r.home = filepath.Join(plane.Dir, r.name)
	r.metrics = "127.0.0.1:" + freePort()
	w.create("{apiVersion: v1, kind: ServiceAccount, metadata: {name: %s, namespace: %s}}", r.name, operators)
	var err error
	r.account, err = plane.Account(w.Context(), operators, r.name)
	w.must(errors.Join(err, os.MkdirAll(r.tmp(), 0o700)))
	r.kubeconfig, w.replicas = r.account.Kubeconfig, append(w.replicas, r)
	w.Cleanup(r.close)
	return r
}

// start runs a replica behind a proxy. It has no periodic passes, which would hide a missed change.
func (w *world) start(flags ...string) *replica {
	r := w.newReplica(flags...)
	r.proxy = newProxy(r)
	r.start()
	return r
}

func (w *world) electing(flags ...string) []string {
	return append(flags, "--leader-elect", "--leader-election-id="+w.ns, "--leader-election-namespace="+operators)
}

func (r *replica) tmp() string { return filepath.Join(r.home, "tmp") }

func (r *replica) command() *exec.Cmd {
	args := []string{"run", "--reconcile-period=0", "--metrics-bind-address=" + r.metrics, "--health-probe-bind-address=0"}
	if r.w.runtime == ansible {
		args = append(args, "--proxy-port=0")
	}
	args = slices.Concat(r.wrapper, []string{program(r.w.runtime + "-operator")}, args, r.flags)
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = filepath.Join("testdata", r.w.project)
	cmd.Env = append(cmd.Environ(), "KUBECONFIG="+r.kubeconfig, "WATCH_NAMESPACE="+r.w.ns, "TMPDIR="+r.tmp(), "HOME="+r.home,
		"PATH="+filepath.Join(root, ".tools", "ansible-2.20", "bin")+":"+os.Getenv("PATH"), "VIRTUAL_ENV=", "LC_ALL=C.UTF-8",
		"ANSIBLE_COLLECTIONS_PATH="+filepath.Join(root, ".tools", "collections"), "ANSIBLE_GATHERING=explicit")
	cmd.Env = append(cmd.Env, r.env...)
	return cmd
}

// start and kill are also called by the proxy, so they never end the test's goroutine.
func (r *replica) start() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed || !r.down {
		return
	}
	if process, err := sandbox.Run(r.command(), plane.Dir); err != nil {
		r.w.Error(err)
	} else {
		r.lives, r.down = append(r.lives, process), false
	}
}

func (r *replica) kill() { r.end((*sandbox.Process).Kill) }

func (r *replica) stop() {
	r.end(func(p *sandbox.Process) {
		if err := p.Stop(); err != nil {
			r.w.Errorf("stopping %s: %v", r.name, err)
		}
	})
}

func (r *replica) end(how func(*sandbox.Process)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.down {
		return
	}
	process := r.lives[len(r.lives)-1]
	select {
	case <-process.Exited():
		r.w.Errorf("%s has ended by itself", r.name)
	default:
		how(process)
	}
	r.down = true
}

func (r *replica) process() *sandbox.Process {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.lives[len(r.lives)-1]
}

func (r *replica) close() {
	r.mu.Lock()
	again := r.closed
	r.closed = true
	if r.mu.Unlock(); again {
		return
	}
	r.kill()
	var log strings.Builder
	for _, life := range r.lives {
		log.WriteString(life.Output())
	}
	if strings.Contains(log.String(), `"Panic"`) {
		r.w.Errorf("%s panicked", r.name)
	}
	if r.w.Failed() {
		r.w.Logf("the log of %s:\n%s", r.name, log.String()[max(0, log.Len()-6000):])
	}
}

// family has the operator's descendants, by generation. For Ansible these are the worker, the keepers, the plays and their tasks.
func (r *replica) family() (generations [][]procfs.Proc) {
	all, _ := procfs.AllProcs()
	children := map[int][]procfs.Proc{}
	for _, p := range all {
		if stat, err := p.Stat(); err == nil && stat.State != "Z" {
			children[stat.PPID] = append(children[stat.PPID], p)
		}
	}
	for next := children[r.process().PID()]; len(next) > 0; {
		generations, next = append(generations, next), nil
		for _, p := range generations[len(generations)-1] {
			next = append(next, children[p.PID]...)
		}
	}
	return generations
}

// metricsPage is empty while the operator does not answer.
func (r *replica) metricsPage() string {
	reply, err := http.Get("http://" + r.metrics + "/metrics")
	if err != nil {
		return ""
	}
	defer reply.Body.Close()
	page, _ := io.ReadAll(reply.Body)
	return string(page)
}

// metric sums the series whose names and labels start as given.
func (r *replica) metric(series string) (sum float64) {
	for _, match := range regexp.MustCompile(`(?m)^`+regexp.QuoteMeta(series)+`.* (\S+)$`).FindAllStringSubmatch(r.metricsPage(), -1) {
		value, _ := strconv.ParseFloat(match[1], 64)
		sum += value
	}
	return sum
}

func (r *replica) rests() error {
	return expect("the passes under way", r.metric("controller_runtime_active_workers"), 0)
}

var logListings = []string{"--zap-log-level=2", "--zap-time-encoding=rfc3339nano"}

type listing struct {
	Msg, Watch string
	Objects    int
	Ts         time.Time
}

// lastListing is that of a kind, or with none of any. It needs the flags of logListings.
func (r *replica) lastListing(kind string) (last listing) {
	for line := range strings.Lines(r.process().Output()) {
		var entry listing
		if json.Unmarshal([]byte(line), &entry) == nil && entry.Msg == "Listed" && strings.HasPrefix(entry.Watch, kind) {
			last = entry
		}
	}
	return last
}

func (r *replica) writes() []sandbox.Request {
	requests, err := r.account.Requests()
	r.w.must(err)
	return slices.DeleteFunc(requests, func(q sandbox.Request) bool { return !q.Writes() || q.Resource == "leases" })
}

// diskUse is the size of its temporary files.
func (r *replica) diskUse() (bytes int64) {
	_ = filepath.WalkDir(r.tmp(), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil {
			if info, err := entry.Info(); err == nil {
				bytes += info.Size()
			}
		}
		return nil
	})
	return bytes
}

// tidy complains of what finished runs have left behind.
func (r *replica) tidy() error {
	folders, _ := filepath.Glob(filepath.Join(r.tmp(), "ansible-operator", "worker-*", "run-*"))
	if generations := len(r.family()); generations > 1 || len(folders) > 0 {
		return fmt.Errorf("%s has %d generations of processes, and the folders %v", r.name, generations, folders)
	}
	return nil
}
