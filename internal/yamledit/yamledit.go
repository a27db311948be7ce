// Package yamledit changes YAML that people also edit, and keeps their comments.
package yamledit

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"

	"go.yaml.in/yaml/v3"
)

// Parse returns the documents of a stream.
func Parse(text []byte) (documents []*yaml.Node, err error) {
	// A carriage return would stay in comments.
	for decoder := yaml.NewDecoder(bytes.NewReader(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")))); ; {
		document := &yaml.Node{}
		if err := decoder.Decode(document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, err
		}
		documents = append(documents, document)
	}
}

// Encode writes nodes as documents, indented as Kubernetes' tools do.
func Encode(nodes ...*yaml.Node) ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	for _, node := range nodes {
		spellNulls(node, false)
		if err := encoder.Encode(node); err != nil {
			return nil, err
		}
	}
	return out.Bytes(), nil
}

// spellNulls is for the encoder, which writes a value that is left out within braces as an empty string.
func spellNulls(node *yaml.Node, inline bool) {
	if inline && node.Tag == "!!null" && node.Value == "" {
		node.Value = "null"
	}
	for _, child := range node.Content {
		spellNulls(child, inline || node.Style&yaml.FlowStyle != 0)
	}
}

// LineEndsOf gives text the line ends of the file that it replaces.
func LineEndsOf(old, text []byte) []byte {
	if !bytes.Contains(old, []byte("\r\n")) {
		return text
	}
	return bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r"), nil), []byte("\n"), []byte("\r\n"))
}

// Field returns the nodes of a mapping's key and value, or nil.
func Field(mapping *yaml.Node, name string) (key, value *yaml.Node) {
	for i := 0; mapping != nil && mapping.Kind == yaml.MappingNode && i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == name {
			return mapping.Content[i], mapping.Content[i+1]
		}
	}
	return nil, nil
}

// At follows keys down from a mapping.
func At(node *yaml.Node, names ...string) *yaml.Node {
	for _, name := range names {
		_, node = Field(node, name)
	}
	return node
}

// Commented reports whether a comment stands at or below a node.
func Commented(node *yaml.Node) bool {
	return node.HeadComment+node.LineComment+node.FootComment != "" || slices.ContainsFunc(node.Content, Commented)
}

// Data is what a node says, or nil if it cannot be read.
func Data(node *yaml.Node) (data any) {
	if node != nil {
		_ = node.Decode(&data)
	}
	return data
}

// Update makes a node say value, and touches only what differs. Items of a list pair up by the identifying keys.
func Update(node *yaml.Node, value any, identifying ...string) error {
	wanted := &yaml.Node{}
	if err := wanted.Encode(value); err != nil {
		return err
	}
	update(node, wanted, identifying)
	return nil
}

func update(node, wanted *yaml.Node, identifying []string) {
	merge, _ := Field(node, "<<")
	switch {
	case !node.IsZero() && reflect.DeepEqual(Data(node), Data(wanted)):
	case node.Kind != wanted.Kind || len(node.Content) == 0 || merge != nil:
		wanted.HeadComment, wanted.LineComment, wanted.FootComment = node.HeadComment, node.LineComment, node.FootComment
		wanted.Anchor = node.Anchor
		*node = *wanted
	case node.Kind == yaml.SequenceNode:
		updateItems(node, wanted, identifying)
	default:
		updateFields(node, wanted, identifying)
	}
}

func updateItems(list, wanted *yaml.Node, identifying []string) {
	identity := func(item *yaml.Node) string {
		if fields, isMap := Data(item).(map[string]any); isMap {
			maps.DeleteFunc(fields, func(key string, _ any) bool { return !slices.Contains(identifying, key) })
			return fmt.Sprint(fields)
		}
		return item.Value
	}
	old := map[string][]*yaml.Node{}
	for _, item := range list.Content {
		key := identity(item)
		old[key] = append(old[key], item)
	}
	for i, item := range wanted.Content {
		if key := identity(item); len(old[key]) > 0 {
			update(old[key][0], item, identifying)
			wanted.Content[i], old[key] = old[key][0], old[key][1:]
		}
	}
	list.Content = wanted.Content
}

func updateFields(mapping, wanted *yaml.Node, identifying []string) {
	var content []*yaml.Node
	for pair := range slices.Chunk(mapping.Content, 2) {
		if _, value := Field(wanted, pair[0].Value); value != nil {
			update(pair[1], value, identifying)
			content = append(content, pair...)
		}
	}
	for pair := range slices.Chunk(wanted.Content, 2) {
		if key, _ := Field(mapping, pair[0].Value); key == nil {
			content = append(content, pair...)
		}
	}
	mapping.Content = content
}
