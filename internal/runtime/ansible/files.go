package ansible

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// files is this process's private folder, below one that it shares with other operators of the same user.
type files struct {
	root, home string
	// lock tells other operators that the folder is in use, for just as long as this process lives.
	lock *os.File
}

func openFiles() (f *files, err error) {
	f = &files{root: filepath.Join(os.TempDir(), "ansible-operator")}
	if err = f.claim(); err != nil {
		return nil, fmt.Errorf("making a private folder for runs, point TMPDIR at one that you may write: %w", err)
	}
	return f, nil
}

func (f *files) claim() error {
	if err := os.MkdirAll(f.root, 0o700); err != nil {
		return err
	}
	if info, err := os.Lstat(f.root); err != nil {
		return err
	} else if !info.IsDir() || int(info.Sys().(*syscall.Stat_t).Uid) != os.Getuid() {
		return fmt.Errorf("%s is not a folder of this user", f.root)
	}
	if err := os.Chmod(f.root, 0o700); err != nil {
		return err
	}
	// One operator at a time, or a new folder could be taken for a dead one before it is locked.
	turn, err := lock(f.root, 0)
	if err != nil {
		return err
	}
	defer turn.Close()
	left, _ := filepath.Glob(filepath.Join(f.root, "worker-*"))
	for _, folder := range left {
		if unused, err := lock(folder, syscall.LOCK_NB); err == nil {
			removeTree(folder)
			unused.Close()
		}
	}
	if f.home, err = os.MkdirTemp(f.root, "worker-"); err == nil {
		f.lock, err = lock(f.home, 0)
	}
	return err
}

func lock(folder string, how int) (*os.File, error) {
	file, err := os.Open(folder)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|how); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

func (f *files) newRunFolder() (string, error) {
	folder, err := os.MkdirTemp(f.home, "run-")
	if err != nil {
		return "", fmt.Errorf("making the run's folder, TMPDIR must be writable: %w", err)
	}
	return folder, nil
}

func (f *files) close() {
	removeTree(f.home)
	f.lock.Close()
}

// removeTree also gets rid of folders that a role has made read-only.
func removeTree(folder string) {
	if os.RemoveAll(folder) == nil {
		return
	}
	_ = filepath.WalkDir(folder, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	_ = os.RemoveAll(folder)
}
