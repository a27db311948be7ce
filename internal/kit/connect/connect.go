// Package connect is the cluster that a user points a command at, and how the command waits for things there.
package connect

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/cluster"
)

// Flags choose a cluster by kubectl's rules.
type Flags struct{ kube.Choice }

// Bind adds them to a command.
func (f *Flags) Bind(flags *pflag.FlagSet) {
	flags.StringVar(&f.Kubeconfig, "kubeconfig", "", "the kubeconfig file (default: KUBECONFIG, or ~/.kube/config)")
	flags.StringVar(&f.Context, "context", "", "the kubeconfig's context (default: the current one)")
	flags.StringVarP(&f.Namespace, "namespace", "n", "", "the namespace (default: the context's)")
}

// Cluster is a connection and a namespace.
type Cluster struct {
	*cluster.Client
	Config    *rest.Config
	Namespace string
	Progress  io.Writer
}

// Connect makes no request yet.
func (f Flags) Connect(progress io.Writer) (c *Cluster, err error) {
	c = &Cluster{Progress: progress}
	if c.Config, c.Namespace, err = cluster.Load(f.Choice); err != nil {
		return nil, err
	}
	c.Client, err = cluster.Connect(c.Config, "opwright")
	return c, err
}

// Say shows progress.
func (c *Cluster) Say(format string, args ...any) {
	_, _ = fmt.Fprintf(c.Progress, format+"\n", args...)
}

// Await polls until nothing blocks, and shows each new obstacle. When time runs out, the error names the last one.
func (c *Cluster) Await(ctx context.Context, what string, obstacle func() (string, error)) error {
	last := ""
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		now, err := obstacle()
		switch {
		case ctx.Err() != nil:
			return fmt.Errorf("gave up waiting for %s: %s", what, cmp.Or(last, now, "no answer from the cluster"))
		case cluster.IsTransient(err):
			now = err.Error()
		case err != nil || now == "":
			return err
		}
		if now != last {
			c.Say("Waiting for %s: %s", what, now)
		}
		last = now
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

// Get reads an object into its Go type. It is nil where there is none.
func Get[T any](ctx context.Context, c *Cluster, ref kube.Ref) (*T, error) {
	all, err := List[T](ctx, c, ref, "")
	if len(all) == 0 {
		return nil, err
	}
	return all[0], err
}

// List is Get for the objects that match a label selector.
func List[T any](ctx context.Context, c *Cluster, ref kube.Ref, selector string) (all []*T, err error) {
	found, err := c.Read(ctx, ref, selector)
	for _, object := range found {
		typed := new(T)
		if all = append(all, typed); err == nil {
			err = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed)
		}
	}
	return all, err
}

// Make creates a typed object of the kind that ref has, under its name.
func (c *Cluster) Make(ctx context.Context, ref kube.Ref, typed any) (*unstructured.Unstructured, error) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	if err != nil {
		return nil, err
	}
	object := &unstructured.Unstructured{Object: fields}
	object.SetGroupVersionKind(ref.GVK())
	object.SetNamespace(ref.Namespace)
	object.SetName(ref.Name)
	delete(fields, "status")
	if object, err = c.Create(ctx, object); err != nil {
		return nil, fmt.Errorf("creating %s: %w", ref, err)
	}
	c.Say("Created %s", ref)
	return object, nil
}

// Remove deletes an object, if it is there, and waits until it is gone.
func (c *Cluster) Remove(ctx context.Context, ref kube.Ref) error {
	object, err := c.Find(ctx, ref)
	if object == nil {
		return err
	}
	if err := c.Delete(ctx, ref, object.GetUID()); err != nil {
		return fmt.Errorf("deleting %s: %w", ref, err)
	}
	err = c.Await(ctx, ref.String()+" to go", func() (string, error) {
		if left, err := c.Find(ctx, ref); left == nil || left.GetUID() != object.GetUID() {
			return "", err
		} else if finalizers := left.GetFinalizers(); len(finalizers) > 0 {
			return fmt.Sprint("it has the finalizers ", finalizers), nil
		}
		return "it is terminating", nil
	})
	if err == nil {
		c.Say("Deleted %s", ref)
	}
	return err
}

// Ref names an object in the namespace.
func (c *Cluster) Ref(apiVersion, kind, name string) kube.Ref {
	return kube.Ref{APIVersion: apiVersion, Kind: kind, Namespace: c.Namespace, Name: name}
}
