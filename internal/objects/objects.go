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
	"sync"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"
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

// Text returns UTF-8 with no byte-order mark.
func Text(text []byte) []byte {
	text, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	return text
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
	if len(text) > MaxBytes {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", name, MaxBytes>>20)
	}
	var documents []*document
	var parsing sync.WaitGroup
	reader, slots := kubeyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(Text(text)))), make(chan struct{}, 8)
	for line := 1; ; {
		text, err := reader.Read()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, fmt.Errorf("%s, after line %d: %w", name, line, err)
		}
		d := &document{name: name, line: line, text: text}
		documents, line = append(documents, d), line+bytes.Count(text, []byte("\n"))+1
		slots <- struct{}{}
		parsing.Go(func() { d.err = d.parse(); <-slots })
	}
	parsing.Wait()
	for _, d := range documents {
		if d.err != nil && !errors.Is(d.err, ErrNoObject) {
			return nil, d.err
		}
		all, err = append(all, d.objects...), cmp.Or(err, d.err)
	}
	return all, err
}

type document struct {
	name    string
	line    int
	text    []byte
	objects []Object
	err     error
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
	var value any
	if err := json.Unmarshal(text, &value); err != nil || value == nil {
		return err
	}
	return d.take(value, fmt.Sprint(d.name, ":", d.line+bytes.Count(preamble.Find(d.text), []byte("\n"))))
}

func (d *document) take(value any, where string) error {
	fields, _ := value.(map[string]any)
	object := &unstructured.Unstructured{Object: fields}
	if object.GetKind() == "" || object.GetAPIVersion() == "" {
		return fmt.Errorf("%s: %w", where, ErrNoObject)
	}
	items, hasItems := fields["items"].([]any)
	if !hasItems || object.GetName() != "" {
		d.objects = append(d.objects, Object{object, where})
		return nil
	}
	for _, item := range items {
		if err := d.take(item, where); err != nil {
			return err
		}
	}
	return nil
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
