package localrun

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/opwright/opwright/internal/kit/ansible"
	"github.com/opwright/opwright/internal/kit/project"
)

const watchesFlag = "--watches-file"

// The project's folder in Operator SDK's images, as the start of a path.
var imageHome = regexp.MustCompile(`(?m)(^|[\s=:@"'])/opt/(?:ansible|helm)/`)

// here makes paths in the image lead to the project's folder.
func here(text string) string {
	folder, _ := os.Getwd()
	return imageHome.ReplaceAllString(text, "${1}"+strings.ReplaceAll(folder, "$", "$$")+"/")
}

// findWatchesFile looks among the Deployment's arguments.
func (o *Operator) findWatchesFile() {
	for i, arg := range o.Args {
		if file, isJoined := strings.CutPrefix(arg, watchesFlag+"="); isJoined {
			o.WatchesFile = here(file)
		} else if i > 0 && o.Args[i-1] == watchesFlag {
			o.WatchesFile = here(arg)
		}
	}
}

// RuntimeFlags lets a runtime find the project's content where it lies, and not where its image has it.
// It sets the variables for that, and returns the Deployment's arguments with the watches file.
func (o *Operator) RuntimeFlags(kind project.Kind) ([]string, error) {
	var flags []string
	for _, arg := range o.Args {
		if arg != "run" && arg != "--metrics-addr=0" {
			flags = append(flags, here(arg))
		}
	}
	if kind == project.Ansible {
		maps.Copy(o.Variables, o.ansibleVariables())
		flags = append(flags, "--proxy-port=0")
	}
	// If it cannot be read, the runtime says so.
	text, _ := os.ReadFile(o.WatchesFile)
	if !imageHome.Match(text) {
		return append(flags, watchesFlag+"="+o.WatchesFile), nil
	}
	copied := filepath.Join(o.Scratch, filepath.Base(o.WatchesFile))
	return append(flags, watchesFlag+"="+copied), os.WriteFile(copied, []byte(here(string(text))), 0o600)
}

// ansibleVariables add the project's settings and folders to what Ansible has on this machine.
func (o *Operator) ansibleVariables() map[string]string {
	config := ansible.ReadConfig(ansible.InProject(o.Variables[ansible.ConfigVariable]), ansible.ConfigFile)
	deployed := ansible.Search{
		Roles:       filepath.SplitList(here(o.Variables[ansible.RolesVariable])),
		Collections: filepath.SplitList(here(o.Variables[ansible.CollectionsVariable])),
	}
	absolute := func(path string) string {
		full, _ := filepath.Abs(path)
		return full
	}
	variables := deployed.Then(config.Search()).Then(ansible.OnThisMachine()).Variables(absolute)
	for name, value := range o.Variables {
		if strings.HasPrefix(name, "ANSIBLE_") && variables[name] == "" {
			variables[name] = here(value)
		}
	}
	// Runs have folders of their own, so Ansible would not find the file by itself.
	if config.Path != "" {
		variables[ansible.ConfigVariable] = absolute(config.Path)
	}
	return variables
}
