package ansible

import (
	"context"
	"os"
	"path/filepath"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/cluster"
	"github.com/opwright/opwright/internal/runtime/dependents"
)

// What a resource's folder has. All but the file with its UID are where Operator SDK puts them.
const (
	workingDirName = "project"
	artifactsName  = "artifacts"
	uidName        = "uid"
)

// resourceFolders is the folder below which each resource has one of its own.
//
// A role may keep what it must not lose in its working directory there, as `lookup('password', 'credentials/db')` does.
// That directory therefore outlasts runs and the operator's process, and goes only with its resource.
type resourceFolders string

func (root resourceFolders) of(ref kube.Ref) string {
	gvk := ref.GVK()
	return filepath.Join(string(root), gvk.Group, gvk.Version, gvk.Kind, ref.Namespace, ref.Name)
}

// openWorkingDir starts afresh for a resource that has taken the name of another.
func (root resourceFolders) openWorkingDir(owner dependents.Owner) (string, error) {
	folder := root.of(owner.Ref)
	dir, uidFile := filepath.Join(folder, workingDirName), filepath.Join(folder, uidName)
	stored, _ := os.ReadFile(uidFile)
	if len(stored) > 0 && string(stored) != string(owner.UID) {
		removeTree(dir)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil || string(stored) == string(owner.UID) {
		return dir, err
	}
	return dir, os.WriteFile(uidFile, []byte(owner.UID), 0o600)
}

// release removes the folder of a resource that this process does not work on, except for a working directory still in use.
// The resource may only have left the selector, or moved to another replica for a while.
func (root resourceFolders) release(ctx context.Context, client *cluster.Client, ref kube.Ref) error {
	folder := root.of(ref)
	removeTree(filepath.Join(folder, artifactsName))
	if kept, _ := os.ReadDir(filepath.Join(folder, workingDirName)); len(kept) > 0 {
		if resource, err := client.Find(ctx, ref); resource != nil || err != nil {
			return err
		}
	}
	removeTree(folder)
	return nil
}

// releaseAll is for what an earlier process left of a kind, whose resources may be gone by now.
func (root resourceFolders) releaseAll(ctx context.Context, client *cluster.Client, gvk schema.GroupVersionKind) {
	ref := kube.Ref{APIVersion: gvk.GroupVersion().String(), Kind: gvk.Kind}
	namespaces := root.list(ref)
	if len(namespaces) == 0 {
		return
	}
	located, err := client.Locate(ref, namespaces[0])
	if err != nil {
		return
	}
	if located.Namespace == "" {
		namespaces = []string{""}
	}
	for _, namespace := range namespaces {
		ref.Namespace, ref.Name = namespace, ""
		for _, name := range root.list(ref) {
			ref.Name = name
			// While the API server is away, the operator must not spend its start on this.
			if cluster.IsTransient(root.release(ctx, client, ref)) {
				return
			}
		}
	}
}

func (root resourceFolders) list(ref kube.Ref) (names []string) {
	entries, _ := os.ReadDir(root.of(ref))
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}
