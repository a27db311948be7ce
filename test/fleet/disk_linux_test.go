package fleet

import (
	"errors"
	"os"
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
