package ansible

import (
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/internal/kube/redact"
)

// secrets are the values to mask in what a run prints. The proxy adds to them while it does.
type secrets struct {
	mu     sync.Mutex
	values redact.Secrets
	mask   func(string) string
}

func (s *secrets) change(edit func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := len(s.values)
	if edit(); len(s.values) > before {
		s.mask = nil
	}
}

func (s *secrets) add(value string) { s.change(func() { s.values = append(s.values, value) }) }

func (s *secrets) addObject(object *unstructured.Unstructured) {
	s.change(func() { s.values.AddSecret(object) })
}

func (s *secrets) addValues(values ...any) { s.change(func() { s.values.AddValues("", values) }) }

func (s *secrets) text(message string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.mask == nil {
		s.mask = s.values.Masker()
	}
	return s.mask(message)
}

func (s *secrets) clean(err error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.values.Clean(err)
}
