package project

import (
	"slices"
	"strings"

	yamlnodes "go.yaml.in/yaml/v3"

	"github.com/opwright/opwright/internal/fsutil"
	"github.com/opwright/opwright/internal/yamledit"
)

// Keys that kubebuilder leaves out when they are off or renamed. Any other key that it does not write is someone else's.
var droppable = []string{"multigroup", "namespaced", "controller", "crdVersion", "webhookVersion"}

// Save writes the file in version 3, with its comments and unknown keys.
func (p *Project) Save() error {
	text, err := p.MarshalYAML()
	if err != nil {
		return err
	}
	var current yamlnodes.Node
	if err := yamlnodes.Unmarshal(text, &current); err != nil {
		return err
	}
	if p.document.IsZero() {
		p.document = current
	} else {
		merge(p.document.Content[0], current.Content[0])
	}
	if text, err = yamledit.Encode(&p.document); err != nil {
		return err
	}
	return fsutil.Change{File: yamledit.LineEndsOf(p.text, text)}.Apply()
}

// merge makes stored say what current does. Lists only ever grow at their end, so items pair by position.
func merge(stored, current *yamlnodes.Node) {
	switch {
	case stored.Kind != current.Kind || stored.Kind == yamlnodes.ScalarNode:
		current.HeadComment, current.LineComment, current.FootComment = stored.HeadComment, stored.LineComment, stored.FootComment
		current.Anchor = stored.Anchor
		*stored = *current
	case stored.Kind == yamlnodes.SequenceNode:
		for i, item := range current.Content {
			if i < len(stored.Content) {
				merge(stored.Content[i], item)
			} else {
				stored.Content = append(stored.Content, item)
			}
		}
	default:
		for _, key := range droppable {
			if i := find(stored, key); i >= 0 && find(current, key) < 0 {
				stored.Content = slices.Delete(stored.Content, i, i+2)
			}
		}
		for i := 0; i < len(current.Content); i += 2 {
			if at := find(stored, current.Content[i].Value); at >= 0 {
				merge(stored.Content[at+1], current.Content[i+1])
			} else {
				stored.Content = append(stored.Content, current.Content[i:i+2]...)
			}
		}
	}
}

func find(mapping *yamlnodes.Node, key string) int {
	for i := 0; i < len(mapping.Content); i += 2 {
		if strings.EqualFold(mapping.Content[i].Value, key) {
			return i
		}
	}
	return -1
}
