package reach

import (
	"encoding/base64"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// A plain text is one scalar wherever a template puts it, and is no template itself.
var plainText = regexp.MustCompile(`^[\w.:/@+=*-]*$`)

// placeholder stands in for a text that a chart cannot do without. It is valid base64 too.
const placeholder = "dGV4"

// filter takes out of values the texts with which a resource could write a guarded object.
type filter struct {
	// kinds and namespaces are those of the guarded objects.
	kinds, namespaces []string
	// unnamed has the kinds that came from a file which does not name them. A resource may choose among those that a file offers.
	unnamed []string
	// fill puts the placeholder where a text with no default is taken out of a map.
	fill bool
	// changed says that something was taken out.
	changed bool
}

func (f *filter) isSuspect(text string) bool {
	spellsKind := func(kind string) bool { return overlap(text, kind) || strings.EqualFold(text, kind) }
	spellsNamespace := func(namespace string) bool { return overlap(strings.ToLower(text), namespace) }
	spells := slices.ContainsFunc(f.unnamed, spellsKind) || slices.ContainsFunc(f.namespaces, spellsNamespace)
	if spells || !plainText.MatchString(text) {
		return true
	}
	decoded, isEncoded := fromBase64(text)
	return isEncoded && f.isSuspect(decoded)
}

// isSuspectKey is less strict, since a key such as clusterRole is far more likely a setting than a kind.
func (f *filter) isSuspectKey(key string) bool {
	return !plainText.MatchString(key) || slices.Contains(f.kinds, key) || slices.Contains(f.namespaces, key)
}

// overlap holds for a text that has a word in it, and for one that may be a piece of that word.
func overlap(text, word string) bool {
	return text != "" && (strings.Contains(text, word) || strings.Contains(word, text))
}

func fromBase64(text string) (string, bool) {
	decoded, err := base64.StdEncoding.DecodeString(text)
	return string(decoded), err == nil && len(decoded) > 0 && utf8.Valid(decoded)
}

// clean returns a copy of a value without its suspect texts.
// Those that the chart has as defaults in the same place are the author's.
func (f *filter) clean(value, byDefault any) (cleaned any, keep bool) {
	switch value := value.(type) {
	case string:
		return value, value == byDefault || !f.isSuspect(value)
	case []any:
		return f.cleanList(value, asList(byDefault)), true
	case map[string]any:
		defaults := asMap(byDefault)
		kind, _ := value["kind"].(string)
		isObject := value["apiVersion"] != nil && slices.Contains(f.kinds, kind) && defaults["kind"] != kind
		return f.cleanMap(value, defaults), !isObject
	}
	return value, true
}

func (f *filter) cleanList(list, defaults []any) []any {
	cleaned := []any{}
	for i, item := range list {
		var byDefault any
		if i < len(defaults) {
			byDefault = defaults[i]
		}
		item, keep := f.clean(item, byDefault)
		if keep {
			cleaned = append(cleaned, item)
		}
		f.changed = f.changed || !keep
	}
	return cleaned
}

func (f *filter) cleanMap(values, defaults map[string]any) map[string]any {
	cleaned := map[string]any{}
	for key, value := range values {
		byDefault, isKnown := defaults[key]
		if !isKnown && f.isSuspectKey(key) {
			f.changed = true
			continue
		}
		value, keep := f.clean(value, byDefault)
		if _, isText := value.(string); keep {
			cleaned[key] = value
		} else if isText && f.fill && (byDefault == nil || byDefault == "") {
			cleaned[key] = placeholder
		}
		f.changed = f.changed || !keep
	}
	return cleaned
}

func asMap(value any) map[string]any {
	if table, isTable := value.(interface{ AsMap() map[string]any }); isTable {
		return table.AsMap()
	}
	entries, _ := value.(map[string]any)
	return entries
}

func asList(value any) []any {
	items, _ := value.([]any)
	return items
}

// HasTemplate reports whether a value has a template, or the start of one, other than those that are its defaults.
func HasTemplate(value, byDefault any) bool {
	switch value := value.(type) {
	case string:
		decoded, _ := fromBase64(value)
		opens := strings.Contains(value, "{{") || strings.HasSuffix(value, "{") || strings.Contains(decoded, "{{")
		return opens && value != byDefault
	case []any:
		defaults := asList(byDefault)
		for i, item := range value {
			if i >= len(defaults) && HasTemplate(item, nil) || i < len(defaults) && HasTemplate(item, defaults[i]) {
				return true
			}
		}
	case map[string]any:
		defaults := asMap(byDefault)
		for key, item := range value {
			if _, isKnown := defaults[key]; !isKnown && HasTemplate(key, nil) || HasTemplate(item, defaults[key]) {
				return true
			}
		}
	}
	return false
}
