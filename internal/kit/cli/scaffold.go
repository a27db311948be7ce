package cli

import (
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/opwright/opwright/internal/kit/project"
	"github.com/opwright/opwright/internal/kit/scaffold"
	"github.com/opwright/opwright/trigger"
)

type scaffolder interface {
	Run(plugins []string) (written []string, err error)
}

func scaffolding[S scaffolder](g *global, cmd *cobra.Command, create func(*pflag.FlagSet) S) *cobra.Command {
	s := create(cmd.Flags())
	cmd.Args, cmd.RunE = cobra.NoArgs, func(*cobra.Command, []string) error {
		written, err := s.Run(g.plugins)
		if len(written) > 0 {
			fmt.Println("Wrote", trigger.List(written))
		}
		if p, _ := project.Load(); err == nil && p != nil && len(p.Resources) == 0 {
			fmt.Println("Next, add an API: opwright create api --group GROUP --version v1alpha1 --kind KIND")
		} else if err == nil {
			fmt.Println("Next, run it: opwright dev")
		}
		return err
	}
	return cmd
}

func scaffoldCommands(g *global) []*cobra.Command {
	return []*cobra.Command{
		scaffolding(g, &cobra.Command{Use: "init", Short: "Start a project in an empty folder", Example: `  opwright init --plugins helm --helm-chart oci://registry.example.com/charts/web
  opwright init --plugins ansible --domain example.com --group cache --version v1 --kind Memcached
  opwright init --domain example.com --repo example.com/my-operator`}, scaffold.NewInit),
		group("create", "Add to a project",
			scaffolding(g, &cobra.Command{Use: "api", Short: "Add an API and what serves it", Example: `  opwright create api --group cache --version v1 --kind Memcached
  opwright create api --helm-chart web --helm-chart-repo https://charts.example.com`}, scaffold.NewCreateAPI),
			scaffolding(g, &cobra.Command{
				Use: "webhook", Short: "Add a webhook to a Go project",
				Example: "  opwright create webhook --group cache --version v1 --kind Memcached --defaulting",
			}, scaffold.NewCreateWebhook)),
		scaffolding(g, &cobra.Command{Use: "edit", Short: "Change a project's layout", Example: `  opwright edit --multigroup
  opwright edit --plugins grafana`}, scaffold.NewEdit),
		group("alpha", "Commands for old projects", &cobra.Command{
			Use: "config-3alpha-to-3", Short: "Rewrite PROJECT in version 3, although every command reads the older ones", Args: cobra.NoArgs,
			RunE: inProject(func(_ *cobra.Command, p *project.Project) error { return p.Save() }),
		}),
	}
}
