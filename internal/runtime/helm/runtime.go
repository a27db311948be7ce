// Package helm is the backend that keeps one Helm release for each resource.
package helm

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/spf13/pflag"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/opwright/opwright/internal/chart"
	"github.com/opwright/opwright/internal/chart/reach"
	"github.com/opwright/opwright/internal/chart/renderer"
	"github.com/opwright/opwright/internal/format/watches"
	"github.com/opwright/opwright/internal/runtime/app"
	"github.com/opwright/opwright/internal/runtime/controller"
	"github.com/opwright/opwright/internal/runtime/dependents"
	"github.com/opwright/opwright/internal/runtime/helm/records"
	"github.com/opwright/opwright/internal/runtime/journal"
)

// Operator SDK's names.
const (
	finalizer       = "helm.sdk.operatorframework.io/uninstall-release"
	legacyFinalizer = "uninstall-helm-release"
	chartLabel      = "helm.sdk.operatorframework.io/chart"

	upgradeForceAnnotation  = "helm.sdk.operatorframework.io/upgrade-force"
	rollbackForceAnnotation = "helm.sdk.operatorframework.io/rollback-force"
	uninstallWaitAnnotation = "helm.sdk.operatorframework.io/uninstall-wait"
	periodAnnotation        = "helm.sdk.operatorframework.io/reconcile-period"
)

// Annotations that users set.
const (
	rotateAnnotation      = "opwright.io/rotate"
	hookTimeoutAnnotation = "opwright.io/hook-timeout"
	skipHooksAnnotation   = "opwright.io/skip-delete-hooks"
	skipDryRunAnnotation  = "opwright.io/skip-dry-run"
	redrawAnnotation      = "opwright.io/redraw"
)

type flags struct {
	maskOverrides bool
	maxHistory    int
	hookTimeout   time.Duration
	renderMemory  resource.QuantityValue
}

// settings are the Helm keys of one entry of watches.yaml.
type settings struct {
	source    *chart.Source
	overrides overrides
	reach     reach.Policy
}

// services are what all kinds share.
type services struct {
	capabilities *capabilities
	renderers    *renderer.Pool
	sealer       *records.Sealer
}

// kind is what all resources of one entry share.
type kind struct {
	settings
	*flags
	services
	feed         *dependents.Feed
	creatingCRDs sync.Mutex
}

// Runtime is the helm-operator program.
func Runtime() app.Runtime {
	f := &flags{}
	return app.Runtime{
		Name: "helm-operator", Summary: "Run Helm charts as a Kubernetes operator",
		Period: time.Minute, MetricsAddress: ":8080", ProbeAddress: ":8081",
		Flags: func(set *pflag.FlagSet) {
			set.BoolVar(&f.maskOverrides, "suppress-override-values", true, "show **** for override values in events")
			set.IntVar(&f.maxHistory, "max-history", 10, "revisions to keep of each release; 0 keeps all")
			set.DurationVar(&f.hookTimeout, "hook-timeout", 10*time.Minute, "how long one hook may run")
			set.Var(&f.renderMemory, "render-memory",
				"memory that all renders share, like 512Mi (default: half of the container's limit up to 1Gi, or 256Mi if it has none)")
		},
		Child: renderer.Command(),
		Load: func(path string) (app.Start, []string, error) {
			entries, warnings, err := watches.Load(path, format())
			return func(_ context.Context, c app.Connection) (kinds []controller.Kind, stop func(), err error) {
				if memory := f.renderMemory.Value(); memory != 0 && memory < renderer.MinMemory {
					return nil, nil, fmt.Errorf("--render-memory is %s: use at least %dMi", &f.renderMemory, renderer.MinMemory>>20)
				}
				shared := services{
					capabilities: &capabilities{client: c.Client}, renderers: renderer.NewPool(f.renderMemory.Value()),
					sealer: &records.Sealer{Client: c.Client, Namespace: c.Home},
				}
				for _, entry := range entries {
					kinds = append(kinds, newKind(entry, f, shared))
				}
				return kinds, shared.renderers.Close, nil
			}, warnings, err
		},
	}
}

func format() watches.Format[settings] {
	opened := map[string]*chart.Source{}
	return watches.Format[settings]{Required: []string{"chart"}, Keys: func(s *settings) watches.Keys {
		return watches.Keys{
			"chart": func(v watches.Value) (err error) {
				var path string
				if err := watches.Into(&path)(v); err != nil {
					return err
				}
				if s.source = opened[path]; s.source == nil {
					if s.source, err = chart.Open(path); err == nil {
						opened[path] = s.source
					}
				}
				return err
			},
			"overrideValues": s.overrides.read,
			"reach":          s.reach.Read,
			// It let Operator SDK's comparison render reach the cluster. Here every render does.
			"dryRunOption": watches.Into(new(string)),
		}
	}}
}

func newKind(entry watches.Entry[settings], f *flags, shared services) controller.Kind {
	chart, _ := entry.Settings.source.Current()
	k := &kind{settings: entry.Settings, flags: f, services: shared, feed: &dependents.Feed{
		Label: chartLabel, Value: chart.Name, Unwatched: !entry.Dependents, Cause: journal.Dependent,
	}}
	return controller.Kind{
		Watch: entry.Watch, Controller: entry.Kind, Deadline: 5 * time.Minute,
		Finalizers: []string{finalizer, legacyFinalizer}, PeriodAnnotation: periodAnnotation,
		NewBackend: func() controller.Backend { return &backend{kind: k} },
		Start: func(ctx context.Context, wakeAll func(journal.Cause)) {
			shared.capabilities.subscribe(ctx, func() {
				wakeAll(journal.Cause{Type: journal.Input, Detail: "the cluster's version or APIs changed"})
			})
			go k.source.Follow(ctx, func() { wakeAll(journal.Cause{Type: journal.Input, Detail: "the chart changed"}) })
		},
	}
}
