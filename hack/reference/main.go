// Reference writes the manual's reference pages into a folder, from the code and the programs in bin/.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/opwright/opwright/internal/format/watches"
	"github.com/opwright/opwright/internal/fsutil"
	"github.com/opwright/opwright/internal/runtime/ansible"
	"github.com/opwright/opwright/internal/runtime/helm"
)

const notice = "<!-- Written by `make reference`. -->\n"

type object = map[string]any

func main() {
	helmKeys, err := helm.Keys()
	ansibleKeys, failure := ansible.Keys()
	if err = errors.Join(err, failure); err != nil {
		log.Fatal(err)
	}
	commands := notice + "# Commands\n"
	for _, program := range []string{"opwright", "helm-operator", "ansible-operator", "opwright-sandbox"} {
		commands += help(program)
	}
	page := notice + "# watches.yaml\n\nA list with one entry for each kind. For an editor, start the file with this line and the path of [the schema](watches.schema.json):\n\n" +
		"```yaml\n# yaml-language-server: $schema=watches.schema.json\n```\n" +
		table("All runtimes", watches.Shared) + table("Helm", helmKeys) + table("Ansible", ansibleKeys)
	if err := fsutil.Write(os.Args[1], fsutil.Tree{
		"cli.md": []byte(commands), "watches.md": []byte(page), "watches.schema.json": schema(slices.Concat(watches.Shared, helmKeys, ansibleKeys)),
	}); err != nil {
		log.Fatal(err)
	}
}

var (
	commandList = regexp.MustCompile(`(?s)\nAvailable Commands:\n(.*?)\n\n`)
	// The flags that every command has, the closing hint, and defaults that depend on the machine.
	noise = regexp.MustCompile(`(?m)^ +(-h, --help|--plugins|--verbose) .*\n|^Use ".*\n|( --(?:max-concurrent-reconciles|runtimes|platform) .*?) \(default .*\)$`)
	empty = regexp.MustCompile(`\n(Global )?Flags:\n(\n|$)`)
)

func help(path ...string) (text string) {
	output, err := exec.Command(filepath.Join("bin", path[0]), append(path[1:], "--help")...).Output()
	if err != nil {
		log.Fatal(path, err)
	}
	list := commandList.FindSubmatch(output)
	if list == nil || len(path) == 1 {
		for output = noise.ReplaceAll(output, []byte("$2")); empty.Match(output); {
			output = empty.ReplaceAll(output, []byte("\n"))
		}
		text = fmt.Sprintf("\n## %s\n\n```text\n%s\n```\n", strings.Join(path, " "), strings.TrimSpace(string(output)))
	}
	for i := 1; i < len(list); i++ {
		for line := range strings.Lines(string(list[i])) {
			if name := strings.Fields(line)[0]; !slices.Contains([]string{"help", "completion", "version"}, name) {
				text += help(append(slices.Clip(path), name)...)
			}
		}
	}
	return text
}

func table(title string, keys []watches.Key) string {
	text := "\n## " + title + "\n\n| Key | Default | Meaning |\n|---|---|---|\n"
	for _, key := range keys {
		text += fmt.Sprintf("| `%s` | %s | %s |\n", key.Name, key.Default, key.Meaning)
	}
	return text
}

func schema(keys []watches.Key) []byte {
	properties := object{}
	for _, key := range keys {
		value := object{"description": key.Meaning}
		if err := json.Unmarshal([]byte(key.Schema), &value); err != nil {
			log.Fatal(key.Name, err)
		}
		properties[key.Name] = value
	}
	needs := func(names ...string) object { return object{"required": names} }
	text, _ := json.MarshalIndent(object{
		"$schema": "http://json-schema.org/draft-07/schema#", "title": "watches.yaml", "type": []string{"array", "null"},
		"items": object{
			"type": "object", "properties": properties, "additionalProperties": false, "required": []string{"version", "kind"},
			"anyOf": []object{needs("chart"), needs("role"), needs("playbook")},
		},
	}, "", "  ")
	return append(text, '\n')
}
