package fleet

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

// limitFiles makes each write to a file fail beyond a size. Unlike a small file system, that takes no privilege.
func (r *replica) limitFiles(size uint64) {
	var limit unix.Rlimit
	r.w.must(unix.Getrlimit(unix.RLIMIT_FSIZE, &limit))
	limit.Cur = min(size, limit.Max)
	pids := []int{r.process().PID()}
	for _, generation := range r.family() {
		for _, p := range generation {
			pids = append(pids, p.PID)
		}
	}
	for _, pid := range pids {
		if err := unix.Prlimit(pid, unix.RLIMIT_FSIZE, &limit, nil); err != nil && !errors.Is(err, unix.ESRCH) {
			r.w.Fatal(err)
		}
	}
}

// underFault edits the resource. Helm needs no disk, and Ansible must say what is wrong.
func (a *app) underFault(fault string) {
	injected.add(a.world, fault)
	if a.greet(a.greeting + "-more"); a.runtime == helm {
		a.converges()
	} else {
		a.fails("TMPDIR")
	}
}

func TestDiskFaults(t *testing.T) {
	onEachRuntime(t, func(w *world) {
		r, a := w.start(), w.install("a")
		r.limitFiles(0)
		a.underFault("disk takes no data")
		r.limitFiles(unix.RLIM_INFINITY)
		a.converges()

		// Not even root can make anything below a plain file.
		w.must(errors.Join(os.Rename(r.tmp(), r.tmp()+".aside"), os.WriteFile(r.tmp(), nil, 0o400)))
		a.underFault("disk takes no files")
		w.must(errors.Join(os.Remove(r.tmp()), os.Rename(r.tmp()+".aside", r.tmp())))
		a.survives()
	})
}

func TestFullAndReadOnlyFileSystems(t *testing.T) {
	if !*long {
		t.Skip("this takes user namespaces, which many CI systems forbid: `make soak` runs it")
	}
	onEachRuntime(t, func(w *world) {
		r := w.newReplica()
		r.wrapper = []string{"unshare", "--map-root-user", "--mount", "sh", "-c", `mount -t tmpfs -o size=8m tmpfs "$TMPDIR" && exec "$0" "$@"`}
		r.start()
		a, pid := w.install("a"), fmt.Sprint(r.process().PID())
		remount := func(mode string) error {
			return exec.Command("nsenter", "--target", pid, "--user", "--mount", "--preserve-credentials", "mount", "-o", "remount,bind,"+mode, r.tmp()).Run()
		}

		w.until(r.rests)
		filler := filepath.Join("/proc", pid, "root", r.tmp(), "filler")
		w.must(expect("the disk being full", errors.Is(os.WriteFile(filler, make([]byte, 9*mib), 0o600), unix.ENOSPC), true))
		a.underFault("full file system")
		w.must(os.Remove(filler))
		a.converges()

		// It is refused while a run has a file open.
		w.until(func() error { return remount("ro") })
		a.underFault("read-only file system")
		w.must(remount("rw"))
		a.survives()
	})
}
