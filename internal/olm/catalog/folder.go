package catalog

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/operator-framework/operator-registry/alpha/declcfg"
	yamlnodes "go.yaml.in/yaml/v3"

	"github.com/opwright/opwright/internal/fsutil"
	"github.com/opwright/opwright/internal/kube/objects"
	"github.com/opwright/opwright/internal/yamledit"
)

// Folder is where a project keeps its catalog.
const Folder = "catalog"

// Catalog is a folder's content, and where each part of it stands.
type Catalog struct {
	declcfg.DeclarativeConfig
	folder string
	homes  map[identity]string
	// changed has the parts that are to be written.
	changed []part
}

type identity struct{ schema, pkg, name string }

type part struct {
	identity
	value any
}

// Load reads a folder as OLM does. One that is missing is empty.
func Load(folder string) (*Catalog, error) {
	c := &Catalog{folder: folder, homes: map[identity]string{}}
	if !fsutil.Exists(folder) {
		return c, nil
	}
	err := declcfg.WalkFS(os.DirFS(folder), func(path string, found *declcfg.DeclarativeConfig, err error) error {
		if err != nil {
			return fmt.Errorf("%s is no catalog file: mend it, or list it in .indexignore: %w", filepath.Join(folder, path), err)
		}
		for _, p := range found.Packages {
			c.homes[identity{p.Schema, "", p.Name}] = path
		}
		for _, channel := range found.Channels {
			c.homes[identity{channel.Schema, channel.Package, channel.Name}] = path
		}
		for _, b := range found.Bundles {
			c.homes[identity{b.Schema, b.Package, b.Name}] = path
		}
		c.Merge(found)
		return nil
	})
	return c, err
}

// Validate applies OLM's own rules.
func (c *Catalog) Validate() error {
	if len(c.Packages) == 0 {
		return fmt.Errorf("%s has no package: add a bundle with `opwright catalog add`", c.folder)
	}
	if _, err := declcfg.ConvertToModel(c.DeclarativeConfig); err != nil {
		return fmt.Errorf("%s: %w", c.folder, err)
	}
	return nil
}

// Save writes what has changed into the files where it stood, and what is new beside its package.
func (c *Catalog) Save() error {
	change := fsutil.Change{}
	for _, p := range c.changed {
		home, known := c.homes[p.identity]
		if owner := cmp.Or(p.pkg, p.name); !known {
			if home, known = c.homes[identity{declcfg.SchemaPackage, "", owner}]; !known {
				home = filepath.Join(owner, "catalog.yaml")
			}
		}
		path := filepath.Join(c.folder, home)
		text, planned := change[path]
		if !planned {
			text, _ = os.ReadFile(path)
		}
		edited, err := put(objects.Text(text), p)
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		change[path] = yamledit.LineEndsOf(text, edited)
	}
	return change.Apply()
}

func (p part) matches(data any) bool {
	fields, _ := data.(map[string]any)
	text := func(key string) string { value, _ := fields[key].(string); return value }
	return p.identity == identity{text("schema"), text("package"), text("name")}
}

func put(text []byte, p part) ([]byte, error) {
	var value any
	if err := objects.Convert(p.value, &value); err != nil {
		return nil, err
	}
	if strings.HasPrefix(strings.TrimSpace(string(text)), "{") {
		return putJSON(text, p, value)
	}
	documents, err := yamledit.Parse(text)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(documents, func(d *yamlnodes.Node) bool { return p.matches(yamledit.Data(d)) })
	if i < 0 {
		added, err := objects.Stream([]any{value})
		return slices.Concat(bytes.TrimRight(text, "\n"), []byte("\n")[:min(len(text), 1)], added), err
	} else if reflect.DeepEqual(yamledit.Data(documents[i]), value) {
		return text, nil
	} else if err := yamledit.Update(documents[i].Content[0], value, "name", "type"); err != nil {
		return nil, err
	}
	text, err = yamledit.Encode(documents...)
	return append([]byte("---\n"), text...), err
}

func putJSON(text []byte, p part, value any) ([]byte, error) {
	wanted, err := json.MarshalIndent(value, "", "    ")
	for decoder := json.NewDecoder(bytes.NewReader(text)); err == nil && decoder.More(); {
		var data any
		start := decoder.InputOffset()
		if err = decoder.Decode(&data); p.matches(data) {
			return slices.Concat(text[:start], wanted, text[decoder.InputOffset():]), err
		}
	}
	return slices.Concat(bytes.TrimSpace(text), []byte("\n"), wanted, []byte("\n")), err
}
