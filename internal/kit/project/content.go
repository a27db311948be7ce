package project

import (
	"os"
	"path/filepath"

	"github.com/opwright/opwright/internal/chart/reach"
	"github.com/opwright/opwright/internal/format/watches"
)

// Content is what one entry of watches.yaml runs.
type Content struct {
	Chart, Role, Playbook string
	Reach                 reach.Policy
}

// Watches reads as much of watches.yaml as authoring needs. The runtime checks the rest.
func Watches() ([]watches.Entry[Content], error) {
	entries, _, err := watches.Load("watches.yaml", watches.Format[Content]{Keys: func(c *Content) watches.Keys {
		return watches.Keys{
			"chart": watches.Into(&c.Chart), "role": watches.Into(&c.Role), "playbook": watches.Into(&c.Playbook),
			"reach": c.Reach.Read,
		}
	}})
	return entries, err
}

// RoleFolder is where a role of this name is in the project, or empty if it is not.
func RoleFolder(role string) string {
	for _, folder := range []string{filepath.Join("roles", role), role} {
		if info, err := os.Stat(folder); role != "" && err == nil && info.IsDir() {
			return folder
		}
	}
	return ""
}
