package ansible

import (
	"encoding/json"
	"os"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/internal/kube/redact"
	"github.com/opwright/opwright/internal/runtime/ansible/worker"
)

// secrets are the values to mask in what a run prints. The proxy and the events callback add to them while it does.
type secrets struct {
	mu     sync.Mutex
	filter *redact.Filter
}

// newSecrets starts with the credentials in the operator's environment, which each run inherits.
func newSecrets() *secrets {
	environment := map[string]any{}
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		environment[name] = value
	}
	s := &secrets{filter: redact.NewFilter()}
	s.addValues(environment)
	return s
}

func (s *secrets) add(values ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.filter.Add(values...)
}

func (s *secrets) addObject(object *unstructured.Unstructured) {
	var found redact.Secrets
	found.AddSecret(object)
	s.add(found...)
}

func (s *secrets) addValues(values ...any) {
	var found redact.Secrets
	found.AddValues("", values)
	s.add(found...)
}

// addEvent takes what the callback has come across in variables and results, which the proxy never sees.
func (s *secrets) addEvent(event worker.Event) {
	var content map[string]any
	if event.Type != "secret" && event.Type != "values" || json.Unmarshal([]byte(event.Message), &content) != nil {
		return
	}
	if event.Type == "secret" {
		s.addObject(&unstructured.Unstructured{Object: content})
	} else {
		s.addValues(content)
	}
}

func (s *secrets) values() redact.Secrets {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.filter.Values()
}

func (s *secrets) text(message string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.filter.Mask(message)
}

func (s *secrets) clean(err error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.filter.Clean(err)
}
