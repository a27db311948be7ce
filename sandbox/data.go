package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

const lockFile = "opwright-sandbox.lock"

// openDataDir returns a private folder that no other sandbox uses. With no name it is a temporary one, which done removes.
func openDataDir(name string) (dir string, done func(), err error) {
	if name == "" {
		dir, err = os.MkdirTemp("", "opwright-sandbox-")
		return dir, func() { os.RemoveAll(dir) }, err
	}
	if dir, err = filepath.Abs(name); err != nil {
		return "", nil, err
	}
	entries, _ := os.ReadDir(dir)
	if _, err := os.Stat(filepath.Join(dir, lockFile)); err != nil && len(entries) > 0 {
		return "", nil, fmt.Errorf("%s has files that no sandbox wrote: give --data-dir a new or empty folder", name)
	}
	if err := errors.Join(os.MkdirAll(dir, 0o700), os.Chmod(dir, 0o700)); err != nil {
		return "", nil, err
	}
	lock, err := os.Create(filepath.Join(dir, lockFile))
	if err != nil {
		return "", nil, err
	}
	if syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil {
		return "", nil, errors.Join(fmt.Errorf("another sandbox is using %s: stop it, or give --data-dir another folder", name), lock.Close())
	}
	return dir, func() { lock.Close() }, nil
}

// kept returns a credential from an earlier start, or stores a new one.
func kept(path string, draw func() ([]byte, error)) ([]byte, error) {
	content, err := os.ReadFile(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return content, err
	}
	if content, err = draw(); err != nil {
		return nil, err
	}
	return content, os.WriteFile(path, content, 0o600)
}
