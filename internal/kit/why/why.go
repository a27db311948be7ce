// Package why tells the story of one resource, from what its operator has left in the cluster.
package why

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/restmapper"

	"github.com/opwright/opwright/internal/format/passes"
	"github.com/opwright/opwright/internal/kit/connect"
	"github.com/opwright/opwright/internal/kube"
)

// Story is a resource's recent past and its present.
type Story struct {
	Resource kube.Ref      `json:"resource"`
	Passes   []passes.Pass `json:"passes"`
	// State says what it is waiting for, and Next when it gets a pass.
	State string `json:"state"`
	Next  string `json:"next"`
	Note  string `json:"note,omitempty"`
	// Progress is the operator's own record of a wait, a run or a retry, if it has one.
	Progress *passes.Progress `json:"progress,omitempty"`

	// steadyState is State without the times that change by themselves.
	steadyState string
}

// Resolve reads KIND/NAME as kubectl does.
func Resolve(c *connect.Cluster, subject string) (kube.Ref, error) {
	kind, name, _ := strings.Cut(subject, "/")
	if kind == "" || name == "" {
		return kube.Ref{}, fmt.Errorf("%q names no resource: write it as KIND/NAME, like web/shop", subject)
	}
	apis := memory.NewMemCacheClient(c.Discovery)
	mapper := restmapper.NewShortcutExpander(restmapper.NewDeferredDiscoveryRESTMapper(apis), apis, nil)
	versioned, plain := schema.ParseResourceArg(strings.ToLower(kind))
	gvk, err := mapper.KindFor(plain.WithVersion(""))
	if err != nil && versioned != nil {
		gvk, err = mapper.KindFor(*versioned)
	}
	if meta.IsNoMatchError(err) {
		return kube.Ref{}, fmt.Errorf("the cluster has no kind %q: `kubectl api-resources` lists those that it has", kind)
	} else if err != nil {
		return kube.Ref{}, err
	}
	return c.Locate(kube.Ref{APIVersion: gvk.GroupVersion().String(), Kind: gvk.Kind, Name: name}, c.Namespace)
}

// ErrMissing says that there is no such resource.
var ErrMissing = errors.New("does not exist")

// Read needs only to get the resource and to list events.
func Read(ctx context.Context, c *connect.Cluster, ref kube.Ref) (*Story, error) {
	resource, err := c.Find(ctx, ref)
	if err != nil {
		return nil, err
	} else if resource == nil {
		return nil, fmt.Errorf("%s %w: check its name, and its namespace with -n", ref, ErrMissing)
	}
	s := &Story{Resource: ref, Passes: append([]passes.Pass{}, passes.InStatus(resource)...), Progress: passes.ProgressInStatus(resource)}
	if err := s.readEvents(ctx, c, resource); err != nil {
		return nil, err
	}
	slices.SortFunc(s.Passes, func(a, b passes.Pass) int { return a.Began.Compare(b.Began) })
	s.Passes = slices.CompactFunc(s.Passes, func(a, b passes.Pass) bool { return a.Began.Equal(b.Began) })
	s.describe(resource, time.Now())
	return s, nil
}

func (s *Story) readEvents(ctx context.Context, c *connect.Cluster, resource *unstructured.Unstructured) error {
	events, err := c.Core.Events(cmp.Or(resource.GetNamespace(), metav1.NamespaceDefault)).List(ctx,
		metav1.ListOptions{FieldSelector: "involvedObject.uid=" + string(resource.GetUID())})
	if apierrors.IsForbidden(err) {
		s.Note = "You may not list events here, where passes are recorded."
		return nil
	} else if err != nil {
		return err
	}
	for _, event := range events.Items {
		if pass := (passes.Pass{}); json.Unmarshal([]byte(event.Annotations[passes.Annotation]), &pass) == nil {
			s.Passes = append(s.Passes, pass)
		}
		var progress passes.Progress
		err := json.Unmarshal([]byte(event.Annotations[passes.ProgressAnnotation]), &progress)
		if err == nil && (s.Progress == nil || progress.At.After(s.Progress.At)) {
			s.Progress = &progress
		}
	}
	return nil
}
