package scaffold

import (
	"cmp"
	"errors"
	"fmt"
	"go/format"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"
	"golang.org/x/term"
	"sigs.k8s.io/kubebuilder/v4/pkg/model/resource"

	"github.com/opwright/opwright/internal/fsutil"
	"github.com/opwright/opwright/internal/kit/generate"
	"github.com/opwright/opwright/internal/kit/project"
)

func (i *Init) initGo(p *project.Project) ([]string, error) {
	fetch, _ := i.flags.GetBool("fetch-deps")
	if err := errors.Join(i.settleRepo(), i.flags.Set("fetch-deps", "false"), makeAbsolute(i.flags, "license-file")); err != nil {
		return nil, err
	}
	written, err := atomically(func() error {
		return keeping(func() error {
			if err := runSteps(i.flags, p, nil, i.config, i.program); err != nil {
				return err
			}
			// Its end-to-end tests need Docker and kind. `opwright sandbox` serves instead.
			return errors.Join(os.RemoveAll("test"), pinModules(), pinBuilderImage(), generate.Trigger(), p.Save(), writeOLM(p),
				renderSet("common", ".", describe(p)), renderSet("go", ".", describe(p)))
		})
	})
	if err == nil && fetch {
		err = runGo("mod", "tidy")
	}
	return written, err
}

func (i *Init) settleRepo() error {
	repo, _ := i.flags.GetString("repo")
	text, _ := os.ReadFile("go.mod")
	existing := modfile.ModulePath(text)
	if repo != "" && existing != "" && repo != existing {
		return fmt.Errorf("go.mod is for the module %s: leave out --repo", existing)
	}
	domain, _ := i.flags.GetString("domain")
	name, _ := i.flags.GetString("project-name")
	repo = cmp.Or(repo, existing, domain+"/"+name)
	if err := module.CheckImportPath(repo); err != nil {
		return fmt.Errorf("--repo must be a module's path, like example.com/my-operator: %w", err)
	}
	return i.flags.Set("repo", repo)
}

// makeAbsolute is for a path that is read from inside the copy of the project.
func makeAbsolute(flags *pflag.FlagSet, name string) error {
	if !flags.Changed(name) {
		return nil
	}
	path, err := filepath.Abs(flags.Lookup(name).Value.String())
	return errors.Join(err, flags.Set(name, path))
}

// goVersion is the Go that a new project requires, since its copy of the trigger package is tested with that one.
const goVersion = "1.27"

var builderImage = regexp.MustCompile(`golang:1\.\d+`)

// pinBuilderImage has the Dockerfile build with the Go that go.mod requires.
func pinBuilderImage() error {
	text, err := os.ReadFile("Dockerfile")
	if err != nil {
		return err
	}
	return os.WriteFile("Dockerfile", builderImage.ReplaceAll(text, []byte("golang:"+goVersion)), 0o644)
}

// pinModules asks for the versions that the trigger package is tested with.
func pinModules() error {
	text, err := os.ReadFile("go.mod")
	if err != nil {
		return err
	}
	file, err := modfile.Parse("go.mod", text, nil)
	if err != nil {
		return err
	}
	if err := file.AddGoStmt(goVersion + ".0"); err != nil {
		return err
	}
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, dependency := range build.Deps {
			if slices.Contains([]string{"sigs.k8s.io/controller-runtime", "k8s.io/api", "k8s.io/apimachinery", "k8s.io/client-go"}, dependency.Path) {
				_ = file.AddRequire(dependency.Path, dependency.Version)
			}
		}
	}
	return os.WriteFile("go.mod", modfile.Format(file.Syntax), 0o644)
}

func runGo(args ...string) error {
	fmt.Fprintln(os.Stderr, "Running go", strings.Join(args, " "))
	cmd := exec.Command("go", args...)
	cmd.Stdout, cmd.Stderr = os.Stderr, os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("the files are written, but `go %s` failed, so run it again: %w", strings.Join(args, " "), err)
	}
	return nil
}

// changeGo scaffolds, and then fetches modules and generates code unless --make=false.
func changeGo(p *project.Project, flags *pflag.FlagSet, change func() error) ([]string, error) {
	written, err := atomically(func() error {
		if err := change(); err != nil {
			return err
		}
		return p.Save()
	})
	if generates, _ := flags.GetBool("make"); err != nil || !generates {
		return written, err
	}
	if external, _ := flags.GetString("external-api-module"); external != "" {
		err = runGo("get", external)
	}
	if err == nil {
		err = runGo("mod", "tidy")
	}
	if err == nil {
		err = generate.Code(p)
	}
	// A kind's second version has no storage version until the next command, which a script must still reach.
	if err == nil && generate.Manifests(p) != nil {
		fmt.Fprintln(os.Stderr, "The CRDs are not up to date: settle the above, then run `opwright generate manifests`. "+
			"Of several versions, one needs +kubebuilder:storageversion, which `create webhook --conversion` adds.")
	}
	return written, err
}

// withEndToEndTest lends kubebuilder the file that it insists on adding webhook checks to.
func withEndToEndTest(change func() error) error {
	const path = "test/e2e/e2e_test.go"
	if fsutil.Exists(path) {
		return change()
	}
	if err := fsutil.Write(".", map[string][]byte{path: []byte("package e2e\n")}); err != nil {
		return err
	}
	return errors.Join(change(), os.Remove(path))
}

func (c *CreateAPI) createGo(p *project.Project, chosen choice) ([]string, error) {
	api, err := newResource(p, c.content.gvk)
	if err != nil {
		return nil, err
	}
	for _, question := range []string{"resource", "controller"} {
		if !c.flags.Changed(question) && !term.IsTerminal(int(os.Stdin.Fd())) {
			_ = c.flags.Set(question, "true")
		}
	}
	if chosen.deployImage {
		return changeGo(p, c.flags, func() error { return runSteps(c.flags, p, api, c.deployImage) })
	}
	return changeGo(p, c.flags, func() error {
		before, err := fsutil.Read(".", "api", "internal/controller", "config/samples")
		if err == nil {
			err = runSteps(c.flags, p, api, c.config, c.program)
		}
		if err != nil {
			return err
		}
		return improve(p, api, before)
	})
}

var (
	reconcilerName = regexp.MustCompile(`type (\w+) struct`)
	controllerName = regexp.MustCompile(`Named\("([^"]+)"\)`)
	packageName    = regexp.MustCompile(`(?m)^package (\w+)`)
	rbacMarkers    = regexp.MustCompile(`(?m)^// \+kubebuilder:rbac:.*`)
)

const (
	statusMarker = "// +kubebuilder:subresource:status\n"
	columns      = `// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=".status.conditions[?(@.type==\"Ready\")].status"` + "\n" +
		`// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=".metadata.creationTimestamp"` + "\n"
)

// improve gives the files that kubebuilder has just written the trigger filter, a Ready condition and a sample that is valid.
func improve(p *project.Project, api *resource.Resource, before map[string][]byte) error {
	tree, err := fsutil.Read(".", "api", "internal/controller", "config/samples")
	for path, text := range tree {
		switch {
		case err != nil || string(text) == string(before[path]):
		case strings.HasSuffix(path, "_types.go"):
			tree[path] = []byte(strings.Replace(string(text), statusMarker, statusMarker+columns, 1))
		case strings.HasSuffix(path, "_controller.go") && api.Path != "":
			if tree[path], err = controller(p, api, string(text)); err == nil {
				err = generate.Trigger()
			}
		case path == sampleFile(api):
			tree[path] = sample(api, "foo: bar\n")
		}
	}
	return cmp.Or(err, fsutil.Write(".", tree))
}

func controller(p *project.Project, api *resource.Resource, stock string) ([]byte, error) {
	header := packageName.FindStringSubmatchIndex(stock)
	text, err := render("templates/controller.go.tmpl", map[string]any{
		"Header": stock[:header[1]], "Reconciler": reconcilerName.FindStringSubmatch(stock)[1], "Name": controllerName.FindStringSubmatch(stock)[1],
		"Markers": strings.Join(rbacMarkers.FindAllString(stock, -1), "\n"), "API": api, "Trigger": p.Repository + "/" + generate.TriggerFolder,
	})
	if err != nil {
		return nil, err
	}
	return format.Source(text)
}
