package base

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	yamlnodes "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"

	"github.com/opwright/opwright/internal/kube/objects"
	"github.com/opwright/opwright/internal/yamledit"
)

// document is a base's file. An edit rewrites the lines of one field of its spec, and no others.
type document struct {
	path           string
	original, text []byte
	nodes          []*yamlnodes.Node
	spec           *yamlnodes.Node
	data           object
}

func parse(path string, text []byte) (*document, error) {
	d := &document{path: path, original: text}
	return d, d.load(objects.Text(text))
}

func (d *document) load(text []byte) error {
	all, err := objects.Parse(d.path, text)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(all, func(o objects.Object) bool { return o.GetKind() == Kind })
	if i < 0 {
		return fmt.Errorf("%s:1: there is no %s: restore the file, or delete it to start anew", d.path, Kind)
	}
	if err := all[i].Into(&v1alpha1.ClusterServiceVersion{}); err != nil {
		return err
	}
	if d.nodes, err = yamledit.Parse(text); err != nil {
		return fmt.Errorf("%s: %w", d.path, err)
	}
	d.text, d.spec = text, nil
	d.data, _ = all[i].Object["spec"].(object)
	for _, node := range d.nodes {
		if yamledit.Data(yamledit.At(node.Content[0], "kind")) == Kind && d.spec == nil {
			d.spec = yamledit.At(node.Content[0], "spec")
		}
	}
	if d.spec == nil || d.spec.Kind != yamlnodes.MappingNode {
		return all[i].Errorf("it has no spec")
	}
	return nil
}

func (d *document) bytes() []byte {
	if bytes.Equal(d.text, objects.Text(d.original)) {
		return d.original
	}
	return yamledit.LineEndsOf(d.original, d.text)
}

func (d *document) get(name string) any { return d.data[name] }

// set changes a field of the spec. Annotate, if given, may add comments to its node.
func (d *document) set(name string, value any, annotate func(*yamlnodes.Node)) error {
	var wanted any
	if err := objects.Convert(value, &wanted); err != nil || reflect.DeepEqual(d.get(name), wanted) {
		return err
	}
	key, node := yamledit.Field(d.spec, name)
	inPlace := key != nil && d.spec.Style != yamlnodes.FlowStyle
	if key == nil {
		key, node = &yamlnodes.Node{Kind: yamlnodes.ScalarNode, Value: name}, &yamlnodes.Node{}
		d.spec.Content = append(d.spec.Content, key, node)
	}
	if err := yamledit.Update(node, wanted, "path", "name", "version", "kind"); err != nil {
		return err
	}
	if annotate != nil {
		annotate(node)
	}
	text, err := yamledit.Encode(d.nodes...)
	if inPlace && err == nil {
		text, err = d.splice(key, node, wanted)
	}
	if err == nil {
		err = d.load(text)
	}
	if err != nil || !reflect.DeepEqual(d.get(name), wanted) {
		return fmt.Errorf("%s:%d: spec.%s cannot be rewritten: remove the YAML anchors from it", d.path, key.Line, name)
	}
	return nil
}

// splice puts a field's new lines in place of its old ones.
func (d *document) splice(key, node *yamlnodes.Node, value any) ([]byte, error) {
	lines := strings.SplitAfter(string(d.text), "\n")
	indent := key.Column - 1
	end := key.Line
	for i := end; i < len(lines); i++ {
		content := strings.TrimLeft(lines[i], " ")
		depth := len(lines[i]) - len(content)
		if strings.TrimSpace(content) == "" || content[0] == '#' && depth <= indent {
			continue
		} else if depth < indent || depth == indent && !strings.HasPrefix(content, "- ") {
			break
		}
		end = i + 1
	}
	bare := *key
	bare.HeadComment, bare.FootComment = "", ""
	field := &yamlnodes.Node{Kind: yamlnodes.MappingNode, Content: []*yamlnodes.Node{&bare, node}}
	text, err := yamledit.Encode(&yamlnodes.Node{Kind: yamlnodes.MappingNode, Content: []*yamlnodes.Node{{Kind: yamlnodes.ScalarNode, Value: "spec"}, field}})
	if !yamledit.Commented(field) && !bytes.Contains(text, []byte(": &")) {
		// This one folds long lines where Operator SDK did, which keeps the first diff small.
		text, err = yaml.Marshal(object{"spec": object{key.Value: value}})
	}
	var block []string
	for _, line := range strings.SplitAfter(string(text), "\n")[1:] {
		if rest, indented := strings.CutPrefix(line, "  "); indented {
			line = strings.Repeat(" ", indent) + rest
		}
		block = append(block, line)
	}
	return []byte(strings.Join(slices.Concat(lines[:key.Line-1], block, lines[end:]), "")), err
}
