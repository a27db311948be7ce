package ansible

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

const galaxy = "ansible-galaxy"

// Installed lists the collections that Ansible finds on this machine, outside the project.
func Installed(ctx context.Context) []Collection {
	// Only Ansible knows the folders of its Python. Without Ansible, there are just the others.
	var byFolder map[string]any
	listing, _ := exec.CommandContext(ctx, galaxy, "collection", "list", "--format=json").Output()
	_ = json.Unmarshal(listing, &byFolder)
	return CollectionsIn(append(OnThisMachine().Collections, slices.Sorted(maps.Keys(byFolder))...)...)
}

// InstallCollection has ansible-galaxy put a collection into an empty folder, without those that it depends on.
// A source may hold several.
func InstallCollection(ctx context.Context, r Requirement, folder string) ([]Collection, error) {
	if err := install(ctx, "collection", r, folder, "--no-deps"); err != nil {
		return nil, err
	}
	installed := CollectionsIn(folder)
	if len(installed) == 0 {
		return nil, fmt.Errorf("%s found no collection there", galaxy)
	}
	return installed, nil
}

// InstallRole has ansible-galaxy put a role into a folder, with those that it depends on.
func InstallRole(ctx context.Context, r Requirement, folder string) error {
	return install(ctx, "role", r, folder)
}

func install(ctx context.Context, sort string, r Requirement, folder string, flags ...string) error {
	file := filepath.Join(filepath.Dir(folder), "requirements.yml")
	text, _ := json.Marshal(map[string]any{sort + "s": []any{r.entry}})
	if err := os.WriteFile(file, text, 0o600); err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, galaxy, append([]string{sort, "install", "--force", "-r", file, "-p", folder}, flags...)...)
	// Otherwise it takes a copy elsewhere on this machine for the one to replace.
	cmd.Env = append(os.Environ(), CollectionsVariable+"="+folder, "ANSIBLE_COLLECTIONS_SCAN_SYS_PATH=false")
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", galaxy, err, bytes.TrimSpace(output))
	}
	return nil
}
