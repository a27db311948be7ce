package image

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opwright/opwright/internal/format/watches"
	"github.com/opwright/opwright/internal/fsutil"
	"github.com/opwright/opwright/internal/kit/project"
	"github.com/opwright/opwright/internal/oci"
)

// content is what an image has of a Helm or Ansible project.
type content struct {
	files oci.Tree
	// ansible is nil for a Helm project.
	ansible *ansibleContent
}

func (l layout) readContent() (c content, err error) {
	entries, err := allWatches()
	if err != nil {
		return c, err
	}
	sources := append(project.WatchesFiles(), "helm-charts", "roles", "playbooks")
	for _, entry := range entries {
		for _, source := range []string{entry.Settings.Chart, entry.Settings.Playbook, entry.Settings.Finalizer.Playbook} {
			source = strings.TrimPrefix(source, l.home+"/")
			if source == "" || filepath.IsAbs(source) {
				continue
			}
			if !fsutil.Exists(source) || !filepath.IsLocal(source) {
				return c, fmt.Errorf("%s names %s, which is not in the project: move it there", project.WatchesFile, source)
			}
			sources = append(sources, source)
		}
	}
	place := func(source string) string { return path.Join(l.home, source) }
	if l.kind == project.Ansible {
		c.ansible, place = readAnsibleContent(entries), placeInImage
		loaded, err := c.ansible.paths()
		if err != nil {
			return c, err
		}
		sources = append(sources, loaded...)
	}
	c.files = oci.Tree{}
	for _, source := range slices.Compact(slices.Sorted(slices.Values(sources))) {
		if err := c.files.Add(".", source, place(source)); err != nil {
			return c, err
		}
	}
	return c, nil
}

// allWatches reads watches.yaml or, in a project that has only others like it, all of those.
func allWatches() (all []watches.Entry[project.Content], err error) {
	files := project.WatchesFiles()
	if len(files) == 0 || fsutil.Exists(project.WatchesFile) {
		files = []string{project.WatchesFile}
	}
	for _, file := range files {
		entries, err := project.WatchesIn(file)
		if err != nil {
			return nil, err
		}
		all = append(all, entries...)
	}
	return all, nil
}
