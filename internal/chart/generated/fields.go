package generated

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/internal/chart/manifest"
	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/trigger"
)

const (
	namePath  = ".metadata.name"
	dataPath  = ".data."
	notesPath = "notes"
)

// spot is a field of the nth object of an output. List items without names share one.
type spot struct {
	object int
	path   string
}

type object struct {
	*unstructured.Unstructured
	document *manifest.Document
}

// view is an output as plain text by spot, with the data of Secrets decoded.
type view struct {
	objects []object
	text    map[spot]string
	split   map[spot][]string
}

func look(output *manifest.Output) *view {
	v := &view{text: map[spot]string{{-1, notesPath}: output.Notes}, split: map[spot][]string{}}
	for _, document := range output.Documents {
		for _, o := range document.Objects() {
			lines := map[string][]string{}
			edit(o, func(path, text string) string {
				lines[path] = append(lines[path], text)
				return text
			})
			for path := range lines {
				v.text[spot{len(v.objects), path}] = strings.Join(lines[path], "\n")
			}
			v.objects = append(v.objects, object{o, document})
		}
	}
	return v
}

func (v *view) spots() []spot {
	return slices.SortedFunc(maps.Keys(v.text), func(a, b spot) int {
		if a.object != b.object {
			return a.object - b.object
		}
		return strings.Compare(a.path, b.path)
	})
}

// edit passes each scalar of an object through change, and reports whether any changed. It writes nothing else.
func edit(o *unstructured.Unstructured, change func(path, text string) string) (changed bool) {
	// visit returns what replaces a node, or nil.
	var visit func(path string, node any, encoded bool) any
	visit = func(path string, node any, encoded bool) any {
		switch node := node.(type) {
		case nil:
		case map[string]any:
			for key := range node {
				if edited := visit(path+"."+key, node[key], encoded); edited != nil {
					node[key] = edited
				}
			}
		case []any:
			for i, name := range trigger.ItemNames(node) {
				if name == strconv.Itoa(i) {
					name = ""
				}
				if edited := visit(path+"["+name+"]", node[i], encoded); edited != nil {
					node[i] = edited
				}
			}
		default:
			text := plain(node, encoded)
			if edited := change(path, text); edited != text {
				changed = true
				return restore(edited, node, encoded)
			}
		}
		return nil
	}
	secret := kube.IsSecret(o)
	for key, node := range o.Object {
		path := "." + key
		if secret && key == "stringData" {
			path = ".data"
		}
		if edited := visit(path, node, secret && key == "data"); edited != nil {
			o.Object[key] = edited
		}
	}
	return changed
}

func plain(scalar any, encoded bool) string {
	text := fmt.Sprint(scalar)
	if encoded {
		if decoded, err := base64.StdEncoding.DecodeString(text); err == nil {
			return string(decoded)
		}
	}
	return text
}

func restore(text string, like any, encoded bool) any {
	if _, isText := like.(string); !isText {
		if number, err := json.Number(text).Int64(); err == nil {
			return number
		}
	}
	if encoded {
		return toBase64(text)
	}
	return text
}

func toBase64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func (v *view) inSecretData(at spot) bool {
	return at.object >= 0 && kube.IsSecret(v.objects[at.object].Unstructured) && strings.HasPrefix(at.path, dataPath)
}

// lines splits a field only once, however many values it holds.
func (v *view) lines(at spot) []string {
	if v.split[at] == nil {
		v.split[at] = strings.SplitAfter(v.text[at], "\n")
	}
	return v.split[at]
}

// field names a spot in a way that lasts from render to render.
type field struct {
	// namespace is empty for the release's own. In name, a star stands for each drawn part.
	kind, namespace, name, path string
}

func fieldOf(o *unstructured.Unstructured, path, releaseNamespace string) field {
	f := field{kind: o.GetKind(), namespace: o.GetNamespace(), name: o.GetName(), path: path}
	if f.namespace == releaseNamespace {
		f.namespace = ""
	}
	return f
}

// key is the key of a Secret or ConfigMap, or else the path.
func (f field) key() string { return strings.TrimPrefix(strings.TrimPrefix(f.path, dataPath), ".") }

func (f field) words() string { return wordsOf(f.namespace + " " + f.name + " " + f.key()) }

func (f field) String() string {
	name := f.name
	if f.namespace != "" {
		name = f.namespace + "/" + name
	}
	if strings.HasPrefix(f.path, dataPath) {
		return fmt.Sprintf("%s %s, key %s", f.kind, name, f.key())
	}
	return fmt.Sprintf("%s %s, field %s", f.kind, name, f.key())
}

func (f field) digest() string { return short(f.kind, f.namespace, f.name, f.path) }
