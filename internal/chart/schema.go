package chart

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/opwright/opwright/internal/format/limits"
)

const schemaURL = "file:///values.schema.json"

// schemas compiles each values.schema.json once. Helm would at every render.
type schemas struct {
	mu       sync.Mutex
	compiled map[*byte]*jsonschema.Schema // by the start of its text
}

func (s *schemas) validate(chart *helmchart.Chart, values map[string]any) error {
	var faults []error
	if len(chart.Schema) > 0 {
		schema, err := s.compile(chart.Schema)
		if err == nil {
			err = schema.Validate(values)
		}
		if err != nil {
			faults = append(faults, fmt.Errorf("%s: %s", chart.Name(), summary(err)))
		}
	}
	for _, subchart := range chart.Dependencies() {
		if own, ok := values[subchart.Name()].(map[string]any); ok {
			faults = append(faults, s.validate(subchart, own))
		}
	}
	return errors.Join(faults...)
}

// summary sorts the findings, which come in random order, so that the same fault gives the same status.
func summary(err error) string {
	invalid, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return err.Error()
	}
	if len(invalid.Causes) == 0 {
		return invalid.Error()
	}
	findings := make([]string, len(invalid.Causes))
	for i, cause := range invalid.Causes {
		findings[i] = summary(cause)
	}
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(findings))), "; ")
}

func (s *schemas) compile(text []byte) (*jsonschema.Schema, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if schema := s.compiled[&text[0]]; schema != nil {
		return schema, nil
	}
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	// Helm 4 no longer follows these references, since it runs strangers' charts. An operator runs its author's, and existing ones rely on them.
	compiler, web := jsonschema.NewCompiler(), webLoader{&http.Client{Timeout: 15 * time.Second}}
	compiler.UseLoader(jsonschema.SchemeURLLoader{"file": fileLoader{}, "http": web, "https": web, "urn": anything{}})
	if err := compiler.AddResource(schemaURL, document); err != nil {
		return nil, err
	}
	schema, err := compiler.Compile(schemaURL)
	if err != nil {
		return nil, err
	}
	if s.compiled == nil {
		s.compiled = map[*byte]*jsonschema.Schema{}
	}
	s.compiled[&text[0]] = schema
	return schema, nil
}

type webLoader struct{ client *http.Client }

func (l webLoader) Load(url string) (any, error) {
	reply, err := l.client.Get(url)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered %s", url, reply.Status)
	}
	return jsonschema.UnmarshalJSON(http.MaxBytesReader(nil, reply.Body, limits.ChartBytes))
}

// fileLoader reads file://./a/b.json from /a/b.json, as Helm 3 does and images rely on.
// Where that does not exist, as outside the image, the path means what it says.
type fileLoader struct{ jsonschema.FileLoader }

func (l fileLoader) Load(url string) (any, error) {
	document, err := l.FileLoader.Load(url)
	relative, isRelative := strings.CutPrefix(url, "file://./")
	if !isRelative || !errors.Is(err, fs.ErrNotExist) {
		return document, err
	}
	absolute, err := filepath.Abs(relative)
	if err != nil {
		return nil, err
	}
	return l.FileLoader.Load("file://" + absolute)
}

// anything accepts any value for a URN, as Helm does.
type anything struct{}

func (anything) Load(string) (any, error) { return true, nil }
