package watches

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	yamlnodes "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"

	"github.com/opwright/opwright/internal/yamledit"
)

type file struct {
	path     string
	warnings []string
}

// items returns the entries of all documents.
func (f *file) items(expand func(string) string) ([]Value, error) {
	text, err := os.ReadFile(f.path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the watches file, give its path with --watches-file: %w", err)
	}
	if expand != nil {
		text = []byte(expand(string(text)))
	}
	var items []Value
	for documents := yamlnodes.NewDecoder(bytes.NewReader(text)); ; {
		var document yamlnodes.Node
		if err := documents.Decode(&document); errors.Is(err, io.EOF) {
			return items, nil
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", f.path, err)
		}
		root, err := f.value(document.Content[0])
		if err != nil {
			return nil, err
		}
		list, ok := root.Data.([]any)
		if !ok && root.Data != nil {
			return nil, root.Errorf("the file must be a list: start each entry with \"- \"")
		}
		for i, data := range list {
			node := root.node.Content[i]
			items = append(items, Value{Data: data, file: f, node: node, line: node.Line})
		}
	}
}

// value takes lines from the node, and data from Kubernetes' own dialect of YAML, where "no" is false.
func (f *file) value(node *yamlnodes.Node) (Value, error) {
	v := Value{file: f, node: node, line: node.Line}
	text, err := yamledit.Encode(node)
	if err == nil {
		err = yaml.Unmarshal(text, &v.Data, func(d *json.Decoder) *json.Decoder { d.UseNumber(); return d })
	}
	if err != nil {
		return v, v.Errorf("%w", err)
	}
	return v, nil
}

// find returns the key and value nodes of a mapping's field, through aliases and merges.
func find(mapping *yamlnodes.Node, name string) (key, value *yamlnodes.Node) {
	if mapping.Kind == yamlnodes.AliasNode {
		mapping = mapping.Alias
	}
	var merged []*yamlnodes.Node
	for i := len(mapping.Content) - 2; i >= 0 && mapping.Kind == yamlnodes.MappingNode; i -= 2 {
		key, value = mapping.Content[i], mapping.Content[i+1]
		switch key.Value {
		case name:
			return key, value
		case "<<":
			merged = append(append(merged, value), value.Content...)
		}
	}
	for _, other := range merged {
		if key, value = find(other, name); key != nil {
			return key, value
		}
	}
	return nil, nil
}
