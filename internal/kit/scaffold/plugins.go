package scaffold

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/afero"
	"github.com/spf13/pflag"
	"sigs.k8s.io/kubebuilder/v4/pkg/machinery"
	"sigs.k8s.io/kubebuilder/v4/pkg/model/resource"
	"sigs.k8s.io/kubebuilder/v4/pkg/plugin"

	"github.com/opwright/opwright/internal/kit/project"
)

// step is one subcommand of one of kubebuilder's plugins, with flags of its own.
type step struct {
	plugin.Subcommand
	flags *pflag.FlagSet
}

// newStep also offers the step's flags in all, for parsing and help.
func newStep(subcommand plugin.Subcommand, all *pflag.FlagSet, only string) step {
	s := step{subcommand, pflag.NewFlagSet("", pflag.ContinueOnError)}
	if named, ok := subcommand.(plugin.UpdatesMetadata); ok {
		named.UpdateMetadata(plugin.CLIMetadata{CommandName: "opwright"}, &plugin.SubcommandMetadata{})
	}
	if flagged, ok := subcommand.(plugin.HasFlags); ok {
		flagged.BindFlags(s.flags)
	}
	offer(all, s.flags, only)
	return s
}

// offer adds flags that all does not have yet. Only names the kinds of project that take them, unless all do.
func offer(all, flags *pflag.FlagSet, only string) {
	flags.VisitAll(func(flag *pflag.Flag) {
		if all.Lookup(flag.Name) == nil {
			if only != "" {
				flag.Usage, flag.Annotations = only+": "+flag.Usage, map[string][]string{"only": strings.Split(strings.ToLower(only), ", ")}
			}
			all.AddFlag(flag)
		}
	})
}

// checkFlags refuses a flag that this kind of project would ignore.
func checkFlags(all *pflag.FlagSet, kinds ...string) (err error) {
	all.VisitAll(func(flag *pflag.Flag) {
		only := flag.Annotations["only"]
		if flag.Changed && only != nil && !slices.ContainsFunc(kinds, func(kind string) bool { return slices.Contains(only, kind) }) {
			err = fmt.Errorf("--%s is for %s, and this is %s: leave it out, or choose with --plugins", flag.Name, strings.Join(only, " and "), kinds[0])
		}
	})
	return err
}

// runSteps takes them through kubebuilder's phases, but for the last one, which downloads and runs make.
func runSteps(all *pflag.FlagSet, p *project.Project, api *resource.Resource, steps ...step) error {
	files := machinery.Filesystem{FS: afero.NewOsFs()}
	for _, phase := range []func(step) error{
		func(s step) error { return s.takeFlags(all) },
		func(s step) error {
			return as(s, func(c plugin.RequiresConfig) error { return c.InjectConfig(p.Config()) })
		},
		func(s step) error {
			return as(s, func(c plugin.RequiresResource) error { return c.InjectResource(api) })
		},
		func(s step) error { return as(s, func(c plugin.HasPreScaffold) error { return c.PreScaffold(files) }) },
		func(s step) error { return s.Scaffold(files) },
	} {
		for _, s := range steps {
			if err := phase(s); err != nil {
				return err
			}
		}
	}
	return nil
}

func as[T any](s step, call func(T) error) error {
	if able, ok := s.Subcommand.(T); ok {
		return call(able)
	}
	return nil
}

// takeFlags copies the flags that another step defined first.
func (s step) takeFlags(all *pflag.FlagSet) (err error) {
	s.flags.VisitAll(func(own *pflag.Flag) {
		if given := all.Lookup(own.Name); given != own && given.Changed && err == nil {
			err = s.flags.Set(own.Name, given.Value.String())
		}
	})
	return err
}

// choice is what --plugins asked for.
type choice struct {
	kind                 project.Kind
	deployImage, grafana bool
}

func choose(plugins []string) (c choice, err error) {
	for _, key := range plugins {
		name, version, _ := strings.Cut(strings.TrimSpace(key), "/")
		switch short, _, _ := strings.Cut(name, "."); {
		case short == "go" && (version == "" || version == "v4"):
			c.kind = project.Go
		case short == "helm" && !strings.Contains(name, "kubebuilder"):
			c.kind = project.Helm
		case short == "ansible":
			c.kind = project.Ansible
		case short == "deploy-image":
			c.deployImage = true
		case short == "grafana":
			c.grafana = true
		default:
			return c, fmt.Errorf("there is no plugin %q: choose from go, helm, ansible, deploy-image and grafana", key)
		}
	}
	return c, nil
}
