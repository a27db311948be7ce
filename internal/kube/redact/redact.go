// Package redact keeps secret values out of messages.
package redact

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/internal/kube"
)

const (
	// Masked stands for a secret value.
	Masked = "****"
	// A shorter value is masked only in quotes, or it would eat ordinary words.
	shortestBare = 6
)

var (
	sensitiveKey = regexp.MustCompile(`(?i)(passw(or)?d|passphrase|token|secret|credentials?|(api|access|private|secret|license)[-_]?key)s?$`)
	// When a patch does not fit its type, the API server quotes the whole patched object.
	quotedObject = regexp.MustCompile(`Invalid value: "(\{|map\[)(?:[^"\\]|\\.)*"`)
)

// Secrets holds the secret values that a pass has come across, to keep them out of its messages.
type Secrets []string

func (r *Secrets) add(value string) {
	if !slices.Contains(*r, value) {
		*r = append(*r, value)
	}
}

// AddSecret takes the values of an object, if it is a Secret.
func (r *Secrets) AddSecret(object *unstructured.Unstructured) {
	if object == nil || !kube.IsSecret(object) {
		return
	}
	for _, field := range []string{"data", "stringData"} {
		data, _ := object.Object[field].(map[string]any)
		for _, value := range data {
			r.add(fmt.Sprint(value))
			if decoded, err := base64.StdEncoding.DecodeString(fmt.Sprint(value)); err == nil && field == "data" {
				r.add(string(decoded))
			}
		}
	}
}

// AddValues takes the values whose keys suggest a credential. They matter when a pass fails before any Secret exists.
func (r *Secrets) AddValues(key string, value any) {
	switch value := value.(type) {
	case map[string]any:
		for key := range value {
			r.AddValues(key, value[key])
		}
	case []any:
		for _, item := range value {
			r.AddValues(key, item)
		}
	case string:
		if sensitiveKey.MatchString(key) && !strings.HasPrefix(key, "existing") {
			r.add(value)
		}
	}
}

// Text masks the secrets in a message.
func (r Secrets) Text(message string) string { return r.Masker()(message) }

// Masker is Text for many messages.
func (r Secrets) Masker() func(string) string {
	var pairs []string
	for _, secret := range slices.SortedFunc(slices.Values(r), func(a, b string) int { return len(b) - len(a) }) {
		quoted := strconv.Quote(secret)
		if secret = strings.TrimSpace(secret); len(secret) >= shortestBare {
			pairs = append(pairs, quoted[1:len(quoted)-1], Masked, secret, Masked, base64.StdEncoding.EncodeToString([]byte(secret)), Masked)
		} else if secret != "" {
			pairs = append(pairs, "value: "+quoted, "value: "+Masked, "'"+secret+"'", Masked)
		}
	}
	replacer := strings.NewReplacer(pairs...)
	return func(message string) string {
		return replacer.Replace(quotedObject.ReplaceAllString(message, "Invalid value"))
	}
}

// Clean keeps the error's identity but not its secrets.
func (r Secrets) Clean(err error) error {
	if err == nil {
		return nil
	}
	return cleanError{r.Text(err.Error()), err}
}

type cleanError struct {
	message string
	cause   error
}

func (e cleanError) Error() string { return e.message }
func (e cleanError) Unwrap() error { return e.cause }
