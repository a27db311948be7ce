package variables

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Each note becomes a line of the log, so a resource cannot have more than this.
const maxNotes = 10

// A template starts with a delimiter, or with a header that chooses other delimiters. A final brace may meet another in a join.
var templateStart = regexp.MustCompile(`\{[{%#]|\{$|#jinja2`)

// unsafeText is how JSON tells Ansible that a text is never a template.
type unsafeText struct {
	Text string `json:"__ansible_unsafe"`
}

// converter renames keys and marks text.
type converter struct {
	Options
	// path has the keys that lead to the value in hand.
	path  []string
	notes []string
	err   error
}

func (c *converter) place() string { return cmp.Or(strings.Join(c.path, "."), "the resource") }

func (c *converter) refuse(key, why string) {
	if c.err == nil {
		c.err = fmt.Errorf("the key %.100q in %.200s %s: rename or remove it", key, c.place(), why)
	}
}

func (c *converter) note(format string, args ...any) {
	if len(c.notes) < maxNotes {
		c.notes = append(c.notes, fmt.Sprintf(format, args...))
	}
}

func (c *converter) convert(value any) any {
	switch value := value.(type) {
	case string:
		if c.MarkUnsafe {
			return unsafeText{value}
		}
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = c.convert(item)
		}
		return items
	case map[string]any:
		converted, _ := c.convertMap(value)
		return converted
	}
	return value
}

// convertMap also returns the key that each name of the result came from.
func (c *converter) convertMap(fields map[string]any) (converted map[string]any, keys map[string]string) {
	converted, keys = make(map[string]any, len(fields)), make(map[string]string, len(fields))
	// Before 2.19, Ansible trusts a map's keys unless one of its values is marked.
	trustsKeys := c.MarkUnsafe && !holdsText(fields)
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		name := key
		if c.SnakeCase {
			name = Snake(key)
		}
		if c.MarkUnsafe && strings.HasPrefix(name, "__ansible_") || trustsKeys && templateStart.MatchString(name) {
			c.refuse(key, "would be taken by Ansible for more than text")
		}
		// Of two keys with one spelling, the one that was written that way wins, and otherwise the first in order.
		if other, taken := keys[name]; taken {
			c.note("the keys %.100q and %.100q in %.200s both become %.100s, and only one counts", other, key, lazy(c.place), name)
			if key != name {
				continue
			}
		}
		c.path = append(c.path, key)
		converted[name], keys[name] = c.convert(fields[key]), key
		c.path = c.path[:len(c.path)-1]
	}
	return converted, keys
}

// lazy is a text that is built only if it is printed.
type lazy func() string

func (l lazy) String() string { return l() }

func holdsText(value any) bool {
	switch value := value.(type) {
	case []any:
		return slices.ContainsFunc(value, holdsText)
	case map[string]any:
		for _, item := range value {
			if holdsText(item) {
				return true
			}
		}
	}
	_, isText := value.(string)
	return isText
}
