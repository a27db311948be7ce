package ansible

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"sigs.k8s.io/yaml"
)

// Collection is one that is installed somewhere.
type Collection struct {
	// Name is like kubernetes.core.
	Name   string `json:"-"`
	Folder string `json:"-"`
	// Version is empty for one that does not tell.
	Version      string
	Repository   string
	Dependencies map[string]string
}

// ManifestFile describes a collection that ansible-galaxy has installed. A checkout has galaxy.yml in its place.
const ManifestFile = "MANIFEST.json"

// ParseCollection takes the text of either file, and the folder that has it.
func ParseCollection(folder string, text []byte) Collection {
	var file struct {
		Collection
		Info *Collection `json:"collection_info"`
	}
	_ = yaml.Unmarshal(text, &file)
	c := *cmp.Or(file.Info, &file.Collection)
	c.Name, c.Folder = nameAt(folder), folder
	return c
}

func nameAt(folder string) string {
	return filepath.Base(filepath.Dir(folder)) + "." + filepath.Base(folder)
}

// CollectionsIn lists those in some folders of a search path, in its order.
func CollectionsIn(folders ...string) (all []Collection) {
	for _, folder := range folders {
		paths, _ := filepath.Glob(filepath.Join(collectionsIn(expand(folder)), "*", "*"))
		for _, path := range paths {
			// Beside the namespaces lie folders such as kubernetes.core-6.3.0.info.
			info, err := os.Stat(path)
			if err != nil || !info.IsDir() || !collectionName.MatchString(nameAt(path)) {
				continue
			}
			text, err := os.ReadFile(filepath.Join(path, ManifestFile))
			if err != nil {
				text, _ = os.ReadFile(filepath.Join(path, "galaxy.yml"))
			}
			all = append(all, ParseCollection(path, text))
		}
	}
	return all
}

// collectionsIn knows that a search path may name the folder ansible_collections or its parent.
func collectionsIn(folder string) string {
	if filepath.Base(folder) == "ansible_collections" {
		return folder
	}
	return filepath.Join(folder, "ansible_collections")
}

func expand(path string) string {
	if rest, isInHome := strings.CutPrefix(path, "~/"); isInHome {
		path = "$HOME/" + rest
	}
	return os.ExpandEnv(path)
}
