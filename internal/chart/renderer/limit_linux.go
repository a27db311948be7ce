//go:build !cgo

package renderer

import (
	"os"
	"syscall"

	"github.com/prometheus/procfs"
)

// Go takes address space for its heap in pieces of this size.
const arenaBytes = 64 << 20

// limitSelf has the kernel refuse an allocation so large that it could fill the container before the operator next looks.
// The operator's own watch is the finer limit.
func limitSelf(memory int64) error {
	// If the container does run out, a kernel that kills single processes should take this one. Some sandboxes do not allow that.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)
	self, err := procfs.Self()
	if err != nil {
		return err
	}
	stat, err := self.Stat()
	if err != nil {
		return err
	}
	arenas := (uint64(memory) + arenaBytes - 1) / arenaBytes
	size := uint64(stat.VirtualMemory()) + arenas*arenaBytes + arenaBytes/2
	var inherited syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_AS, &inherited); err != nil {
		return err
	}
	size = min(size, inherited.Cur)
	return syscall.Setrlimit(syscall.RLIMIT_AS, &syscall.Rlimit{Cur: size, Max: size})
}
