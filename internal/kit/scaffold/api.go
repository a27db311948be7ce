package scaffold

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"sigs.k8s.io/kubebuilder/v4/pkg/model/resource"
	kustomize "sigs.k8s.io/kubebuilder/v4/pkg/plugins/common/kustomize/v2"
	deployimage "sigs.k8s.io/kubebuilder/v4/pkg/plugins/golang/deploy-image/v1alpha1"
	golang "sigs.k8s.io/kubebuilder/v4/pkg/plugins/golang/v4"
	grafana "sigs.k8s.io/kubebuilder/v4/pkg/plugins/optional/grafana/v1alpha"

	"github.com/opwright/opwright/internal/kit/project"
)

func bindGVK(flags *pflag.FlagSet, gvk *resource.GVK, only string) {
	own := pflag.NewFlagSet("", pflag.ContinueOnError)
	own.StringVar(&gvk.Group, "group", "", "the API's group, without the project's domain")
	own.StringVar(&gvk.Version, "version", "", "the API's version, such as v1alpha1")
	own.StringVar(&gvk.Kind, "kind", "", "the API's kind, such as Memcached")
	offer(flags, own, only)
}

func newResource(p *project.Project, gvk resource.GVK) (*resource.Resource, error) {
	gvk.Domain = p.Domain
	// A core or external kind keeps the domain that it was added with.
	if i := slices.IndexFunc(p.Resources, func(r resource.Resource) bool {
		return r.Group == gvk.Group && r.Version == gvk.Version && r.Kind == gvk.Kind
	}); i >= 0 {
		gvk.Domain = p.Resources[i].Domain
	}
	if gvk.Version == "" || gvk.Kind == "" {
		return nil, errors.New("name the API with --group, --version and --kind")
	}
	if err := gvk.Validate(); err != nil {
		return nil, fmt.Errorf("the group %q, version %q and kind %q do not name an API, as cache, v1alpha1 and Memcached would: %w",
			gvk.Group, gvk.Version, gvk.Kind, err)
	}
	return &resource.Resource{GVK: gvk, Plural: resource.RegularPlural(gvk.Kind), API: &resource.API{}, Webhooks: &resource.Webhooks{}}, nil
}

// open loads the project that a command adds to.
func open(plugins []string, flags *pflag.FlagSet) (*project.Project, choice, error) {
	chosen, err := choose(plugins)
	if err != nil {
		return nil, chosen, err
	}
	p, err := project.Load()
	if err != nil {
		return nil, chosen, err
	}
	kinds := []string{p.Kind().Short()}
	if chosen.deployImage {
		kinds = append(kinds, "deploy-image")
	}
	switch {
	case p.Runnable() != nil:
		err = p.Runnable()
	case chosen.kind != "" && chosen.kind != p.Kind() || chosen.deployImage && p.Kind() != project.Go:
		err = fmt.Errorf("this is a %s project: leave out --plugins", p.Kind().Short())
	case p.Kind() == project.Go && !slices.Contains(p.PluginChain, string(project.Go)):
		err = fmt.Errorf("the layout %s can be run and built, but adding to it needs %s: move the project to that", strings.Join(p.PluginChain, ", "), project.Go)
	default:
		err = checkFlags(flags, kinds...)
	}
	return p, chosen, err
}

// CreateAPI is `opwright create api`.
type CreateAPI struct {
	flags                        *pflag.FlagSet
	content                      *contentAPI
	config, program, deployImage step
}

// NewCreateAPI adds its flags.
func NewCreateAPI(flags *pflag.FlagSet) *CreateAPI {
	c := &CreateAPI{flags: flags, content: newContentAPI(flags, "")}
	c.config = newStep(kustomize.Plugin{}.GetCreateAPISubcommand(), flags, "")
	c.program = newStep(golang.Plugin{}.GetCreateAPISubcommand(), flags, "Go")
	c.deployImage = newStep(deployimage.Plugin{}.GetCreateAPISubcommand(), flags, "deploy-image")
	return c
}

// Run returns the files that it wrote.
func (c *CreateAPI) Run(plugins []string) ([]string, error) {
	p, chosen, err := open(plugins, c.flags)
	if err != nil {
		return nil, err
	}
	if p.Kind() == project.Go {
		return c.createGo(p, chosen)
	}
	c.content.force, _ = c.flags.GetBool("force")
	if err := c.content.prepare(p.Kind()); err != nil {
		return nil, err
	}
	return atomically(func() error { return c.content.add(p) })
}

// CreateWebhook is `opwright create webhook`.
type CreateWebhook struct {
	flags           *pflag.FlagSet
	gvk             resource.GVK
	config, program step
}

// NewCreateWebhook adds its flags.
func NewCreateWebhook(flags *pflag.FlagSet) *CreateWebhook {
	c := &CreateWebhook{flags: flags}
	bindGVK(flags, &c.gvk, "")
	c.program = newStep(golang.Plugin{}.GetCreateWebhookSubcommand(), flags, "")
	c.config = newStep(kustomize.Plugin{}.GetCreateWebhookSubcommand(), flags, "")
	return c
}

// Run returns the files that it wrote.
func (c *CreateWebhook) Run(plugins []string) ([]string, error) {
	p, _, err := open(plugins, c.flags)
	if err != nil {
		return nil, err
	}
	if p.Kind() != project.Go {
		return nil, fmt.Errorf("a %s operator has no webhook server: webhooks need a Go project", p.Kind().Short())
	}
	api, err := newResource(p, c.gvk)
	if err != nil {
		return nil, err
	}
	return changeGo(p, c.flags, func() error {
		return withEndToEndTest(func() error { return runSteps(c.flags, p, api, c.config, c.program) })
	})
}

// Edit is `opwright edit`.
type Edit struct {
	flags            *pflag.FlagSet
	program, grafana step
}

// NewEdit adds its flags.
func NewEdit(flags *pflag.FlagSet) *Edit {
	return &Edit{flags, newStep(golang.Plugin{}.GetEditSubcommand(), flags, ""), newStep(grafana.Plugin{}.GetEditSubcommand(), flags, "")}
}

// Run returns the files that it wrote.
func (e *Edit) Run(plugins []string) ([]string, error) {
	p, chosen, err := open(plugins, e.flags)
	if err != nil {
		return nil, err
	}
	s := e.program
	if chosen.grafana {
		s = e.grafana
	} else if p.Kind() != project.Go {
		return nil, fmt.Errorf("a %s project takes any number of groups as it is: edit PROJECT for anything else", p.Kind().Short())
	}
	return atomically(func() error {
		if err := runSteps(e.flags, p, nil, s); err != nil {
			return err
		}
		return p.Save()
	})
}
