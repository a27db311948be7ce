package app

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"go.uber.org/zap/zapcore"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"github.com/opwright/opwright/internal/format/preview"
	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/cluster"
	"github.com/opwright/opwright/internal/runtime/controller"
	"github.com/opwright/opwright/internal/runtime/dryrun"
)

// previewCommand is the runtime's half of `opwright plan`.
func (r Runtime) previewCommand() *cobra.Command {
	var watchesFile, result string
	var request preview.Request
	cmd := &cobra.Command{Use: "preview", Hidden: true, Args: cobra.NoArgs, RunE: func(*cobra.Command, []string) error {
		setUpLogging(zap.Options{Level: zapcore.ErrorLevel})
		if err := json.NewDecoder(os.Stdin).Decode(&request); err != nil {
			return err
		}
		start, _, err := r.Load(watchesFile)
		if err != nil {
			return err
		}
		plans, err := r.preview(signals.SetupSignalHandler(), start, request)
		if err != nil {
			return err
		}
		text, _ := json.Marshal(plans)
		return os.WriteFile(result, text, 0o600)
	}}
	cmd.Flags().StringVar(&watchesFile, "watches-file", "./watches.yaml", "")
	cmd.Flags().StringVar(&result, "result", "", "")
	r.Flags(cmd.Flags())
	return cmd
}

func (r Runtime) preview(ctx context.Context, start Start, request preview.Request) (plans []preview.Plan, err error) {
	config, namespace, err := cluster.Load(request.Cluster)
	if err != nil {
		return nil, err
	}
	recorder := &dryrun.Recorder{Pretends: r.ReadsOwnWrites}
	config.Wrap(recorder.Wrap)
	client, err := cluster.Connect(config, r.Name)
	if err != nil {
		return nil, err
	}
	kinds, stop, err := start(ctx, Connection{Client: client, Config: config, Namespaces: []string{""}})
	if stop != nil {
		defer stop()
	}
	if err != nil {
		return nil, err
	}
	for _, fields := range request.Resources {
		resource, err := asApplied(ctx, client, &unstructured.Unstructured{Object: fields}, namespace)
		if err != nil {
			return nil, err
		}
		i := slices.IndexFunc(kinds, func(k controller.Kind) bool {
			return k.GroupVersionKind == resource.GroupVersionKind() && k.Selector.Matches(labels.Set(resource.GetLabels()))
		})
		if i < 0 {
			return nil, fmt.Errorf("no entry of watches.yaml is for %s in %s, with its labels", kube.RefTo(resource), resource.GetAPIVersion())
		}
		recorder.Reset(resource)
		plans = append(plans, controller.Preview(ctx, kinds[i], client, resource, recorder))
	}
	return plans, nil
}

// asApplied is the resource as the API server would store it, with its defaults.
func asApplied(ctx context.Context, client *cluster.Client, given *unstructured.Unstructured, namespace string) (*unstructured.Unstructured, error) {
	ref, err := client.Locate(kube.RefTo(given), namespace)
	if err != nil {
		return nil, err
	}
	given.SetNamespace(ref.Namespace)
	live, err := client.Find(ctx, ref)
	if live != nil {
		live.SetLabels(labels.Merge(live.GetLabels(), given.GetLabels()))
		live.SetAnnotations(labels.Merge(live.GetAnnotations(), given.GetAnnotations()))
		if given.Object["metadata"], given.Object["status"] = live.Object["metadata"], live.Object["status"]; live.Object["status"] == nil {
			delete(given.Object, "status")
		}
		live, err = client.Update(ctx, given)
	} else if err == nil {
		given.SetResourceVersion("")
		live, err = client.Create(ctx, given)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", ref, err)
	}
	return live, nil
}
