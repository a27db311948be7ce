package ansible

import (
	"regexp"
	"strings"
)

var keyValue = regexp.MustCompile(`\b(\w+)=((?:\{\{.*?\}\}|\S)+)`)

// field reads one of a task's arguments, which are a map or a line like `name=web`.
func field(args any, key string) any {
	if fields, isMap := args.(map[string]any); isMap {
		return fields[key]
	}
	for _, pair := range keyValue.FindAllStringSubmatch(textOf(args), -1) {
		if pair[1] == key {
			return strings.Trim(pair[2], `"'`)
		}
	}
	return nil
}

// argument reads a task's main argument, which has one of some keys or stands alone.
func argument(args any, keys ...string) string {
	for _, key := range keys {
		if text := textOf(field(args, key)); text != "" {
			return text
		}
	}
	return strings.TrimSpace(keyValue.ReplaceAllString(textOf(args), ""))
}

func textOf(value any) string {
	text, _ := value.(string)
	return text
}

// listOf takes a single value for a list of one, as Ansible does.
func listOf(value any) []any {
	if list, isList := value.([]any); isList || value == nil {
		return list
	}
	return []any{value}
}

func mapsIn(value any) (all []map[string]any) {
	for _, item := range listOf(value) {
		if fields, isMap := item.(map[string]any); isMap {
			all = append(all, fields)
		}
	}
	return all
}
