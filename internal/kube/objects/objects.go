// Package objects reads Kubernetes objects from YAML, and remembers where each one stood.
package objects

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"

	"golang.org/x/sync/errgroup"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/opwright/opwright/internal/yamledit"
)

// MaxBytes is the most that one stream may hold.
const MaxBytes = 128 << 20

// Object is a document and its place, like "role.yaml:12".
type Object struct {
	*unstructured.Unstructured
	Where string
}

func (o Object) String() string { return o.GetKind() + " " + o.GetName() }

// Errorf says what is wrong with the object.
func (o Object) Errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %s: %w", o.Where, o, fmt.Errorf(format, args...))
}

// Into fills a typed object.
func (o Object) Into(typed any) error {
	// The converter's errors do not name the field.
	if runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, typed) == nil {
		return nil
	}
	if err := Convert(o.Object, typed); err != nil {
		return o.Errorf("%w", err)
	}
	return nil
}

// IntoStrictly is Into with an error for fields that the type lacks.
func (o Object) IntoStrictly(typed any) error {
	return runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(o.Object, typed, true)
}

// Convert copies a value into another type, by way of JSON.
func Convert(from, into any) error {
	text, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}

// ErrNoObject marks a document that is sound YAML, but lacks an apiVersion or a kind.
var ErrNoObject = errors.New("this is no Kubernetes object: it needs an apiVersion and a kind")

// Text returns UTF-8 with no byte-order mark, and with each line break as YAML reads it.
func Text(text []byte) []byte {
	text, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	return bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
}

// ReadFile parses a file, or standard input for "-".
func ReadFile(path string) ([]Object, error) {
	file := os.Stdin
	if path == "-" {
		path = "standard input"
	} else {
		var err error
		if file, err = os.Open(path); err != nil {
			return nil, err
		}
		defer file.Close()
	}
	text, err := io.ReadAll(io.LimitReader(file, MaxBytes+1))
	if err != nil {
		return nil, err
	}
	return Parse(path, text)
}

// Parse reads a stream. Lists give their items, and empty documents nothing. With ErrNoObject it returns all others.
func Parse(name string, text []byte) (all []Object, err error) {
	documents, err := split(name, text)
	for _, d := range documents {
		var failure error
		all, failure = appendObjects(all, d.value, d.where())
		err = cmp.Or(err, failure)
	}
	return all, err
}

// OnlyDocument returns the one document of a file as JSON, which is null if the file is empty.
func OnlyDocument(name string, text []byte) ([]byte, error) {
	documents, err := split(name, text)
	if len(documents) == 0 {
		return []byte("null"), err
	} else if len(documents) > 1 {
		return nil, fmt.Errorf("%s: this file takes one YAML document, and here a second one starts", documents[1].where())
	}
	return json.Marshal(documents[0].value)
}

// split parses documents side by side, and leaves out the empty ones.
func split(name string, text []byte) (documents []*document, err error) {
	if len(text) > MaxBytes {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", name, MaxBytes>>20)
	}
	var parsing errgroup.Group
	parsing.SetLimit(8)
	reader := kubeyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(Text(text))))
	for line := 1; ; {
		text, err := reader.Read()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", name, line, err)
		}
		d := &document{name: name, line: line, text: text}
		documents, line = append(documents, d), line+bytes.Count(text, []byte("\n"))+1
		parsing.Go(d.parse)
	}
	if err := parsing.Wait(); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(documents, func(d *document) bool { return d.value == nil }), nil
}

type document struct {
	name  string
	line  int
	text  []byte
	value any
}

var preamble = regexp.MustCompile(`\A(?:(?:---|[ \t]*#).*\n|[ \t]*\n)*`)

func (d *document) parse() error {
	toJSON := yaml.YAMLToJSONStrict
	// The strict parser takes a key that overrides a merged one for a repeat.
	if bytes.Contains(d.text, []byte("<<:")) {
		toJSON = yaml.YAMLToJSON
	}
	text, err := toJSON(d.text)
	if err != nil {
		// Again with the lines before it, so that the message counts as an editor does.
		_, err = toJSON(append(bytes.Repeat([]byte("\n"), d.line-1), d.text...))
		return fmt.Errorf("%s:%d: %w", d.name, d.line, err)
	}
	// The parser stops after a closing brace or an end marker, whatever follows.
	if bytes.HasPrefix(d.text[len(preamble.Find(d.text)):], []byte("{")) || bytes.Contains(d.text, []byte("\n...")) {
		if all, err := yamledit.Parse(d.text); err != nil || len(all) > 1 {
			return fmt.Errorf("%s: more follows this document: put a line with --- between documents", d.where())
		}
	}
	return json.Unmarshal(text, &d.value)
}

func (d *document) where() string {
	return fmt.Sprint(d.name, ":", d.line+bytes.Count(preamble.Find(d.text), []byte("\n")))
}

func appendObjects(all []Object, value any, where string) (_ []Object, err error) {
	fields, _ := value.(map[string]any)
	object := &unstructured.Unstructured{Object: fields}
	if object.GetKind() == "" || object.GetAPIVersion() == "" {
		return all, fmt.Errorf("%s: %w", where, ErrNoObject)
	}
	items, hasItems := fields["items"].([]any)
	if !hasItems || object.GetName() != "" {
		return append(all, Object{object, where}), nil
	}
	for i := 0; i < len(items) && err == nil; i++ {
		all, err = appendObjects(all, items[i], where)
	}
	return all, err
}

// Stream writes objects as YAML documents.
func Stream[T any](all []T) (stream []byte, err error) {
	for _, object := range all {
		text, err := yaml.Marshal(object)
		if err != nil {
			return nil, err
		}
		stream = append(append(stream, "---\n"...), text...)
	}
	return stream, nil
}
