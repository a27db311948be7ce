package controller

import (
	"fmt"
	"os"
	"runtime/pprof"
	"strings"
	"testing"
)

// TestMain fails if the loop or its watches leave a goroutine that nothing can ever wake.
func TestMain(m *testing.M) {
	code := m.Run()
	var stacks strings.Builder
	leaks := pprof.Lookup("goroutineleak")
	if err := leaks.WriteTo(&stacks, 1); err != nil || leaks.Count() > 0 {
		fmt.Fprintln(os.Stderr, "leaked goroutines:", err, &stacks)
		code = 1
	}
	os.Exit(code)
}
