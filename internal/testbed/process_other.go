//go:build !linux

package testbed

import "syscall"

func endWithParent(*syscall.SysProcAttr) {}
