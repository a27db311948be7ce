package generate

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/opwright/opwright/internal/format/variables"
)

// option is one entry of Ansible's argument specification.
type option struct {
	Type, Elements string
	Description    any
	Required       bool
	Default        any
	Choices        []any
	Options        map[string]option
}

// readArguments returns a role's arguments as the options of one dict.
func readArguments(role string) (option, error) {
	for _, name := range []string{"argument_specs.yml", "argument_specs.yaml", "main.yml", "main.yaml"} {
		path := filepath.Join(role, "meta", name)
		text, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		var file struct {
			Specs struct{ Main option } `json:"argument_specs"`
		}
		if err = errors.Join(err, yaml.Unmarshal(text, &file)); err != nil {
			return option{}, fmt.Errorf("%s: %w", path, err)
		}
		file.Specs.Main.Type = "dict"
		return file.Specs.Main, nil
	}
	return option{Type: "dict"}, nil
}

var schemaTypes = map[string]string{
	"": "string", "str": "string", "path": "string", "int": "integer", "float": "number", "bool": "boolean",
	"list": "array", "dict": "object",
}

// schema has no defaults, since the role's own apply.
func (o option) schema() object {
	to := object{"type": schemaTypes[o.Type]}
	switch to["type"] {
	case "":
		to = object{preserveUnknown: true}
	case "array":
		to["items"] = option{Type: cmp.Or(o.Elements, "raw"), Options: o.Options, Choices: o.Choices}.schema()
	case "object":
		o.addProperties(to)
	default:
		if len(o.Choices) > 0 {
			to["enum"] = o.choices()
		}
	}
	if lines, ok := o.Description.([]any); ok {
		to["description"] = strings.TrimSpace(fmt.Sprintln(lines...))
	} else if o.Description != nil {
		to["description"] = fmt.Sprint(o.Description)
	}
	return to
}

func (o option) addProperties(to object) {
	properties, required := object{}, []string{}
	for name, option := range o.Options {
		properties[camel(name)] = option.schema()
		if option.isRequired() {
			required = append(required, camel(name))
		}
	}
	if to[preserveUnknown] = true; len(properties) > 0 {
		to["properties"] = properties
	}
	if slices.Sort(required); len(required) > 0 {
		to["required"] = required
	}
}

func (o option) isRequired() bool { return o.Required && o.Default == nil }

// choices are text for an option that is, since Ansible takes a choice such as 13 for "13".
func (o option) choices() []any {
	choices := slices.Clone(o.Choices)
	for i, choice := range choices {
		if schemaTypes[o.Type] == "string" {
			choices[i] = fmt.Sprint(choice)
		}
	}
	return choices
}

// SampleSpec is the text of a spec with each argument that a role requires.
func SampleSpec(role string) (string, error) {
	arguments, err := readArguments(role)
	if err != nil {
		return "", err
	}
	spec := arguments.example(readVariables(role, "defaults")).(object)
	if len(spec) == 0 {
		return "", nil
	}
	text, err := yaml.Marshal(spec)
	return string(text), err
}

// example is a value that the option's schema accepts. That is the role's default, if it has one that needs no evaluation.
func (o option) example(byDefault any) any {
	kind := schemaTypes[o.Type]
	if kind == "object" {
		fields := object{}
		defaults, _ := byDefault.(map[string]any)
		for name, each := range o.Options {
			if each.isRequired() {
				fields[camel(name)] = each.example(defaults[name])
			}
		}
		return fields
	}
	switch choices := o.choices(); {
	case kind == "array":
		return []any{option{Type: o.Elements, Options: o.Options, Choices: o.Choices}.example(nil)}
	case isLiteralOf(kind, byDefault) && (len(choices) == 0 || slices.Contains(choices, byDefault)):
		return byDefault
	case len(choices) > 0:
		return choices[0]
	case kind == "boolean":
		return false
	case kind == "integer" || kind == "number":
		return 1
	}
	return "example"
}

func isLiteralOf(kind string, value any) bool {
	switch value := value.(type) {
	case string:
		return kind == "string" && !strings.Contains(value, "{{")
	case bool:
		return kind == "boolean"
	case float64:
		return kind == "number" || kind == "integer" && value == float64(int64(value))
	}
	return false
}

// camel is the key of a spec that becomes this variable, in the usual spelling where that leads back to it.
func camel(variable string) string {
	words := strings.Split(variable, "_")
	for i := 1; i < len(words); i++ {
		if words[i] != "" {
			words[i] = strings.ToUpper(words[i][:1]) + words[i][1:]
		}
	}
	if key := strings.Join(words, ""); variables.Snake(key) == variable {
		return key
	}
	return variable
}
