package generate

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/opwright/opwright/internal/format/variables"
	"github.com/opwright/opwright/internal/kit/project"
)

var (
	// In tasks, a kind may stand at any depth, in a flow map or as an argument of a lookup.
	taskKind    = regexp.MustCompile(`\bkind[:=] ?["']?([A-Z]\w+)`)
	taskVersion = regexp.MustCompile(`\bapi_?[vV]ersion[:=] ?["']?([a-z0-9-]+\.[a-z0-9.-]+)/v`)
)

// moduleNeeds has what modules use beyond the kinds that they name.
var moduleNeeds = []struct{ module, group, plural, verbs string }{
	{"k8s_exec", "", "pods", "get"}, {"k8s_exec", "", "pods/exec", "get create"},
	{"k8s_cp", "", "pods", "get"}, {"k8s_cp", "", "pods/exec", "get create"},
	{"k8s_log", "", "pods/log", "get"}, {"k8s_event", "", "events", "get create patch"},
	{"k8s_scale", "apps", "deployments/scale", "get patch"}, {"k8s_scale", "apps", "statefulsets/scale", "get patch"},
}

func implyFromRole(content project.Content, kind string) (found implied, err error) {
	found = implied{spec: anyObject(), needs: needs{}}
	// A playbook's role is by custom the one named after the kind.
	role := project.RoleFolder(cmp.Or(content.Role, strings.ToLower(kind)))
	files := map[string]string{}
	for _, root := range []string{role, content.Playbook} {
		if root != "" {
			err = errors.Join(err, readTasks(root, files))
		}
	}
	for _, text := range files {
		scanTasks(text, found.needs)
	}
	found.grants = grantsOfRole(role, files)
	if role != "" && err == nil {
		found.spec, err = fromArgumentSpecs(role)
	}
	return found, err
}

func readTasks(root string, into map[string]string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !slices.Contains([]string{".yml", ".yaml", ".j2"}, filepath.Ext(path)) {
			return err
		}
		text, err := os.ReadFile(path)
		into[path] = string(text)
		return err
	})
}

func scanTasks(text string, into needs) {
	for _, match := range taskKind.FindAllStringSubmatchIndex(text, -1) {
		kind := text[match[2]:match[3]]
		const near = 120
		if group, builtIn := builtInGroups()[kind]; builtIn {
			into.addKind(schema.GroupKind{Group: group, Kind: kind}, nil, managing)
		} else if group := firstMatch(taskVersion, text[max(0, match[0]-near):min(len(text), match[1]+near)]); group != "" {
			into.addKind(schema.GroupKind{Group: group, Kind: kind}, nil, managing)
		}
	}
	for _, need := range moduleNeeds {
		if strings.Contains(text, need.module+":") {
			into.add(need.group, need.plural, strings.Fields(need.verbs)...)
		}
	}
}

// option is one entry of Ansible's argument specification.
type option struct {
	Type, Elements string
	Description    any
	Required       bool
	Default        any
	Choices        []any
	Options        map[string]option
}

func fromArgumentSpecs(role string) (object, error) {
	for _, name := range []string{"argument_specs.yml", "argument_specs.yaml", "main.yml"} {
		path := filepath.Join(role, "meta", name)
		text, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		var file struct {
			Specs struct{ Main option } `json:"argument_specs"`
		}
		if err = errors.Join(err, yaml.Unmarshal(text, &file)); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		file.Specs.Main.Type = "dict"
		return file.Specs.Main.schema(), nil
	}
	return anyObject(), nil
}

var schemaTypes = map[string]string{
	"": "string", "str": "string", "path": "string", "int": "integer", "float": "number", "bool": "boolean", "list": "array", "dict": "object",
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
			to["enum"] = o.Choices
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
		if properties[camel(name)] = option.schema(); option.Required && option.Default == nil {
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
