// Package redact keeps secret values out of messages.
//
// Secrets collects the values, and leaves out names and ordinary words. A Filter finds the values in a message. It has no
// list of their spellings: it decodes the message, layer by layer, and masks the text that a value was decoded from.
package redact

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/internal/kube"
)

// Masked stands for a secret value.
const Masked = "****"

// Secrets holds the secret values that a pass has come across, to keep them out of its messages.
// A value that is appended directly counts as a credential, however ordinary it looks.
type Secrets []string

func (s *Secrets) add(values []string) {
	fresh := map[string]bool{}
	for _, value := range values {
		fresh[value] = true
	}
	for _, known := range *s {
		delete(fresh, known)
	}
	*s = append(*s, slices.Sorted(maps.Keys(fresh))...)
}

// AddSecret takes the values of an object, if it is a Secret.
func (s *Secrets) AddSecret(object *unstructured.Unstructured) {
	if object == nil || !kube.IsSecret(object) {
		return
	}
	values := dataOf(object.Object, object.GetName())
	// The annotation still has the values that a later patch has replaced.
	var applied map[string]any
	if json.Unmarshal([]byte(object.GetAnnotations()[corev1.LastAppliedConfigAnnotation]), &applied) == nil {
		values = append(values, dataOf(applied, object.GetName())...)
	}
	s.add(values)
}

func dataOf(secret map[string]any, name string) (values []string) {
	for _, field := range []string{"data", "stringData"} {
		data, _ := secret[field].(map[string]any)
		for key, value := range data {
			text := scalarText(value)
			plain := text
			if decoded, err := base64.StdEncoding.DecodeString(text); err == nil && field == "data" {
				plain = string(decoded)
			}
			if !IsSecret(key, plain) || plain == name && !passwordKey.MatchString(snakeCase(key)) {
				continue
			}
			values = append(values, withLines(key, plain)...)
			// Where someone forgot to encode a value, the text is the secret, whatever it decodes to.
			if len(text) <= longestPassword && !utf8.ValidString(plain) {
				values = append(values, text)
			}
		}
	}
	return values
}

// withLines adds the lines of a password as values of their own, because a Filter passes over lines of ordinary words.
func withLines(key, value string) []string {
	if !passwordKey.MatchString(snakeCase(key)) || strings.Contains(value, "-----BEGIN ") {
		return []string{value}
	}
	return append(strings.Split(value, "\n"), value)
}

// AddValues takes the values whose keys suggest a credential. They matter when a pass fails before any Secret exists.
func (s *Secrets) AddValues(key string, value any) { s.add(credentialsIn(key, value)) }

// Text masks the secrets in a message.
func (s Secrets) Text(message string) string {
	if message == "" {
		return ""
	}
	return s.Masker()(message)
}

// Masker is Text for many messages.
func (s Secrets) Masker() func(string) string { return NewFilter(s...).Mask }

// Clean keeps the error's identity but not its secrets.
func (s Secrets) Clean(err error) error {
	if err == nil {
		return nil
	}
	return NewFilter(s...).Clean(err)
}
