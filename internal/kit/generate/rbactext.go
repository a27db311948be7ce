package generate

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"
)

// unreadable stands in a template's output for text that cannot be known before the operator runs.
const unreadable = "opwright-unreadable"

var (
	rbacKindLine = regexp.MustCompile(`^([ -]*)kind:.*Role`)
	keyLine      = regexp.MustCompile(`^["']?(\w+)["']?:(.*)`)
	nameLine     = regexp.MustCompile(`(?m)^ +name: *["']?([^"'\s]*)`)
	hookLine     = regexp.MustCompile(`helm\.sh/hook["']?: *(.*)`)
	weightLine   = regexp.MustCompile(`helm\.sh/hook-weight["']?: *["']?(-?\d+)`)
)

// rbacText is a role or a binding, as the text below each of its top keys.
// An expanded template is often no sound YAML as a whole, while the few fields that matter here are.
type rbacText map[string]string

// rbacTextsIn finds roles and bindings at any depth, such as in a List or in a task.
func rbacTextsIn(text string) (found []rbacText) {
	for _, document := range separator.Split(text, -1) {
		lines := strings.Split(inBlockStyle(document), "\n")
		for i, line := range lines {
			if match := rbacKindLine.FindStringSubmatch(line); match != nil {
				found = append(found, fieldsAround(lines, i, len(match[1])))
			}
		}
	}
	return found
}

func inBlockStyle(document string) string {
	var content any
	if yaml.UnmarshalStrict([]byte(document), &content) != nil {
		return strings.ReplaceAll(document, "\r", "")
	}
	text, _ := yaml.Marshal(content)
	return string(text)
}

// fieldsAround reads the map that has a key in the given line and column. A key that is repeated gets all its texts.
func fieldsAround(lines []string, at, column int) rbacText {
	isOutside := func(line string) bool {
		content := strings.TrimSpace(line)
		return content != "" && content[0] != '#' && len(line)-len(strings.TrimLeft(line, " ")) < column
	}
	first := at
	for first > 0 && !isOutside(lines[first]) {
		first--
	}
	fields, key := rbacText{}, ""
	for i, line := range lines[first:] {
		if i > 0 && isOutside(line) {
			break
		}
		// The first line may be the map's parent key, or else start with the dash of a list's item.
		if len(line) <= column || strings.Trim(line[:column], " -") != "" {
			continue
		}
		line = line[column:]
		if match := keyLine.FindStringSubmatch(line); match != nil {
			key, line = match[1], match[2]
		}
		fields[key] += line + "\n"
	}
	// Ansible's k8s module takes the kind beside the definition, too.
	if definition, has := fields["definition"]; has {
		inner := strings.Split(strings.TrimLeft(definition, " |\n"), "\n")
		indent := len(definition) - len(strings.TrimLeft(definition, " |\n"))
		indent -= strings.LastIndexByte(definition[:indent], '\n') + 1
		inner[0] = strings.Repeat(" ", indent) + inner[0]
		for key, text := range fieldsAround(inner, 0, indent) {
			fields[key] += text
		}
	}
	return fields
}

func (r rbacText) has(key string) bool {
	_, has := r[key]
	return has
}

func (r rbacText) name() string { return firstMatch(nameLine, r["metadata"]) }

// hook has no events for an object that is not a hook.
func (r rbacText) hook() (events string, weight int) {
	weight, _ = strconv.Atoi(firstMatch(weightLine, r["metadata"]))
	return firstMatch(hookLine, r["metadata"]), weight
}

// pluralOfRole gives the resource for the kind of a role, or of a roleRef.
func pluralOfRole(kind string) string {
	if strings.Contains(kind, "ClusterRole") {
		return "clusterroles"
	}
	return "roles"
}

func firstMatch(pattern *regexp.Regexp, text string) string {
	if match := pattern.FindStringSubmatch(text); match != nil {
		return match[1]
	}
	return ""
}

// stringLists is a map whose values are strings or lists of them, as a rule or a roleRef is.
type stringLists map[string][]string

// parseMaps reads a map or a list of maps. Two branches may each give one key, and that key then has the strings of both.
func parseMaps(text string) (all []stringLists, isSound bool) {
	var document yamlv3.Node
	if yamlv3.Unmarshal([]byte(text), &document) != nil {
		return nil, false
	}
	if len(document.Content) == 0 {
		return nil, true
	}
	for _, item := range itemsOf(document.Content[0]) {
		if item.Kind != yamlv3.MappingNode {
			return nil, false
		}
		fields := stringLists{}
		for pair := range slices.Chunk(item.Content, 2) {
			values := append([]string{}, fields[pair[0].Value]...)
			for _, value := range itemsOf(pair[1]) {
				values = append(values, value.Value)
			}
			fields[pair[0].Value] = values
		}
		all = append(all, fields)
	}
	return all, true
}

// itemsOf takes anything but a list for a list of one, and leaves out nulls.
func itemsOf(node *yamlv3.Node) (items []*yamlv3.Node) {
	switch {
	case node.Alias != nil:
		return itemsOf(node.Alias)
	case node.Kind == yamlv3.SequenceNode:
		for _, item := range node.Content {
			if item.Alias == nil || item.Alias.Kind != yamlv3.SequenceNode {
				items = append(items, itemsOf(item)...)
			}
		}
		return items
	case node.Tag == "!!null":
		return nil
	}
	return []*yamlv3.Node{node}
}
