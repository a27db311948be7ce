package helm

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/internal/helm/manifest"
)

const (
	masked = "****"
	// A shorter value is masked only in quotes, or it would eat ordinary words.
	shortestBare = 6
)

var (
	sensitiveKey = regexp.MustCompile(`(?i)(passw(or)?d|passphrase|token|secret|credentials?|(api|access|private|secret|license)[-_]?key)s?$`)
	// When a patch does not fit its type, the API server quotes the whole patched object.
	quotedObject = regexp.MustCompile(`Invalid value: "(\{|map\[)(?:[^"\\]|\\.)*"`)
)

// redactor holds the secret values that a pass has come across, to keep them out of its messages.
type redactor []string

// addSecret takes the values of an object, if it is a Secret.
func (r *redactor) addSecret(object *unstructured.Unstructured) {
	if object == nil || !manifest.IsSecret(object) {
		return
	}
	for _, field := range []string{"data", "stringData"} {
		data, _ := object.Object[field].(map[string]any)
		for _, value := range data {
			*r = append(*r, fmt.Sprint(value))
			if decoded, err := base64.StdEncoding.DecodeString(fmt.Sprint(value)); err == nil && field == "data" {
				*r = append(*r, string(decoded))
			}
		}
	}
}

// addValues takes the values whose keys suggest a credential. They matter when a render fails before any Secret exists.
func (r *redactor) addValues(key string, value any) {
	switch value := value.(type) {
	case map[string]any:
		for key := range value {
			r.addValues(key, value[key])
		}
	case []any:
		for _, item := range value {
			r.addValues(key, item)
		}
	case string:
		if sensitiveKey.MatchString(key) && !strings.HasPrefix(key, "existing") {
			*r = append(*r, value)
		}
	}
}

func (r redactor) text(message string) string {
	var pairs []string
	for _, secret := range slices.SortedFunc(slices.Values(r), func(a, b string) int { return len(b) - len(a) }) {
		quoted := strconv.Quote(secret)
		if secret = strings.TrimSpace(secret); len(secret) >= shortestBare {
			pairs = append(pairs, quoted[1:len(quoted)-1], masked, secret, masked, base64.StdEncoding.EncodeToString([]byte(secret)), masked)
		} else if secret != "" {
			pairs = append(pairs, "value: "+quoted, "value: "+masked, "'"+secret+"'", masked)
		}
	}
	return strings.NewReplacer(pairs...).Replace(quotedObject.ReplaceAllString(message, "Invalid value"))
}

// clean keeps the error's identity but not its secrets.
func (r redactor) clean(err error) error {
	if err == nil {
		return nil
	}
	return cleanError{r.text(err.Error()), err}
}

type cleanError struct {
	message string
	cause   error
}

func (e cleanError) Error() string { return e.message }
func (e cleanError) Unwrap() error { return e.cause }
