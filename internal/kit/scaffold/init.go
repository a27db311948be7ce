package scaffold

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"
	kustomize "sigs.k8s.io/kubebuilder/v4/pkg/plugins/common/kustomize/v2"
	golang "sigs.k8s.io/kubebuilder/v4/pkg/plugins/golang/v4"
	"sigs.k8s.io/yaml"

	"github.com/opwright/opwright/internal/fsutil"
	"github.com/opwright/opwright/internal/kit/project"
	"github.com/opwright/opwright/internal/olm/base"
	"github.com/opwright/opwright/internal/olm/scorecard"
)

// Init is `opwright init`.
type Init struct {
	flags           *pflag.FlagSet
	config, program step
	api             *contentAPI
	format          string
}

// NewInit adds its flags.
func NewInit(flags *pflag.FlagSet) *Init {
	i := &Init{flags: flags}
	flags.StringVar(&i.format, "project-version", "3", "version of the PROJECT file")
	i.config = newStep(kustomize.Plugin{}.GetInitSubcommand(), flags, "")
	i.program = newStep(golang.Plugin{}.GetInitSubcommand(), flags, "Go")
	i.api = newContentAPI(flags, "Helm, Ansible")
	return i
}

// Run returns the files that it wrote.
func (i *Init) Run(plugins []string) ([]string, error) {
	chosen, err := choose(plugins)
	if err != nil {
		return nil, err
	}
	p := project.New(cmp.Or(chosen.kind, project.Go))
	if err := errors.Join(checkFlags(i.flags, p.Kind().Short()), i.check(chosen)); err != nil {
		return nil, err
	}
	if p.Kind() == project.Go {
		return i.initGo(p)
	}
	if err := i.api.prepare(p.Kind()); err != nil {
		return nil, err
	}
	return atomically(func() error {
		return keeping(func() error { return i.initContent(p) })
	})
}

var (
	// A Go project may start beside only these, as under kubebuilder.
	harmless = regexp.MustCompile(`(?i)^(\..*|go\.(mod|sum)|licen[cs]e.*|.*\.md)$`)
	// Any other may start beside anything but these, such as beside its chart or role.
	essential = regexp.MustCompile(`(?i)^(PROJECT|Makefile|Dockerfile|watches\.yaml|config)$`)
)

func (i *Init) check(chosen choice) error {
	entries, err := os.ReadDir(".")
	for _, entry := range entries {
		if essential.MatchString(entry.Name()) || cmp.Or(chosen.kind, project.Go) == project.Go && !harmless.MatchString(entry.Name()) {
			return fmt.Errorf("this folder is not empty, it has %s: run init in a new one", entry.Name())
		}
	}
	domain, _ := i.flags.GetString("domain")
	switch problems := validation.IsDNS1123Subdomain(domain); {
	case len(problems) > 0:
		return fmt.Errorf("--domain %q is not a DNS name: give one like example.com", domain)
	case i.format != "3":
		return errors.New("--project-version must be 3")
	case chosen.deployImage || chosen.grafana:
		return errors.New("deploy-image goes with `create api`, and grafana with `edit`")
	}
	if folder, _ := os.Getwd(); !i.flags.Changed("project-name") {
		err = errors.Join(err, i.flags.Set("project-name", strings.ToLower(filepath.Base(folder))))
	}
	if name, _ := i.flags.GetString("project-name"); len(validation.IsDNS1123Label(name)) > 0 {
		return fmt.Errorf("%q cannot name a project: give --project-name with lower-case letters, digits and hyphens", name)
	}
	return err
}

// keeping puts back the files that were there, such as a README or a go.mod.
func keeping(change func() error) error {
	before, err := fsutil.Read(".", staged...)
	if err == nil {
		err = change()
	}
	return cmp.Or(err, fsutil.Write(".", before))
}

func (i *Init) initContent(p *project.Project) error {
	if err := runSteps(i.flags, p, nil, i.config); err != nil {
		return err
	}
	// These are for a Go operator's own certificates.
	_ = errors.Join(os.Remove("config/default/cert_metrics_manager_patch.yaml"), os.Remove("config/default/manager_metrics_patch.yaml"))
	for _, set := range []string{"common", "content", p.Kind().Short()} {
		if err := renderSet(set, ".", describe(p)); err != nil {
			return err
		}
	}
	if err := writeOLM(p); err != nil {
		return err
	}
	if i.api.isGiven() {
		return i.api.add(p)
	}
	return p.Save()
}

// describe is what the project's templates see.
func describe(p *project.Project) map[string]any {
	return map[string]any{"Name": p.Name, "Kind": p.Kind().Short()}
}

// writeOLM adds what a bundle is made from. The base follows with the first bundle.
func writeOLM(p *project.Project) error {
	tests, err := yaml.Marshal(scorecard.DefaultConfiguration())
	return errors.Join(err, fsutil.Write("config", fsutil.Tree{
		"scorecard/config.yaml": tests, "scorecard/kustomization.yaml": base.Kustomization("config.yaml"),
		"manifests/kustomization.yaml": base.Kustomization(base.Path("", p.Name), "../default", "../samples", "../scorecard"),
	}))
}
