package fsutil

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/cespare/xxhash/v2"
)

const maxLinks = 4

// Stamp stands for the names, sizes and times of all files below root, through links. It leaves out .git and what is named in skip.
func Stamp(root string, skip ...string) uint64 {
	sum := xxhash.New()
	var visit func(root string, links int)
	visit = func(root string, links int) {
		_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, _ error) error {
			info, err := os.Stat(path)
			switch {
			case err != nil:
				_, _ = fmt.Fprint(sum, path, err)
			case !info.IsDir():
				_, _ = fmt.Fprint(sum, path, info.Size(), info.ModTime().UnixNano())
			case entry.IsDir() && (entry.Name() == ".git" || slices.Contains(skip, entry.Name())):
				return fs.SkipDir
			case entry.Type()&fs.ModeSymlink != 0 && links < maxLinks:
				visit(path+string(filepath.Separator), links+1)
			}
			return nil
		})
	}
	visit(root, 0)
	return sum.Sum64()
}
