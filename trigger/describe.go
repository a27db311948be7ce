package trigger

import (
	"fmt"
	"strings"
)

// Describe words a change to sorted paths, as in "data.greeting changed by kubectl-edit".
func Describe(paths []string, writer string) string {
	var leaves []string
	for i, path := range paths {
		if i+1 == len(paths) || !Within(paths[i+1], path) {
			leaves = append(leaves, path)
		}
	}
	if writer == "" {
		return List(leaves) + " changed"
	}
	return List(leaves) + " changed by " + writer
}

// List joins the first few items and counts the rest.
func List(items []string) string {
	const shown = 3
	if len(items) <= shown {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:shown], ", "), len(items)-shown)
}
