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
	"github.com/opwright/opwright/internal/kube/status"
)

// Story is a resource's recent past and its present.
type Story struct {
	Resource kube.Ref      `json:"resource"`
	Passes   []passes.Pass `json:"passes"`
	// State says what it is waiting for, and Next when it gets a pass.
	State string `json:"state"`
	Next  string `json:"next"`
	Note  string `json:"note,omitempty"`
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
	s := &Story{Resource: ref, Passes: append([]passes.Pass{}, passes.InStatus(resource)...), State: state(resource)}
	events, err := c.Core.Events(cmp.Or(ref.Namespace, metav1.NamespaceDefault)).List(ctx,
		metav1.ListOptions{FieldSelector: "involvedObject.uid=" + string(resource.GetUID())})
	if apierrors.IsForbidden(err) {
		s.Note = "You may not list events here, where passes are recorded."
	} else if err != nil {
		return nil, err
	}
	for _, event := range events.Items {
		if pass := (passes.Pass{}); json.Unmarshal([]byte(event.Annotations[passes.Annotation]), &pass) == nil {
			s.Passes = append(s.Passes, pass)
		}
	}
	slices.SortFunc(s.Passes, func(a, b passes.Pass) int { return a.Began.Compare(b.Began) })
	if s.Next = next(resource, s.Passes); len(s.Passes) == 0 && s.Note == "" {
		s.Note = "No pass is on record. Events expire, often after an hour, and only opwright's runtimes record passes. The operator's log has them all."
	}
	return s, nil
}

func state(resource *unstructured.Unstructured) string {
	ready := status.Find(resource, "Ready")
	observed, known, _ := unstructured.NestedInt64(resource.Object, "status", "observedGeneration")
	var parts []string
	switch {
	case status.Find(resource, "Paused").Status == metav1.ConditionTrue:
		return "Paused: " + status.Find(resource, "Paused").Message
	case resource.GetDeletionTimestamp() != nil:
		parts = append(parts, fmt.Sprint("Being deleted, and held by ", strings.Join(resource.GetFinalizers(), ", ")))
	case known && observed != resource.GetGeneration():
		parts = append(parts, fmt.Sprintf("Waiting for the operator to finish with generation %d; the status is for %d", resource.GetGeneration(), observed))
	}
	switch {
	case ready.Type == "" && len(parts) == 0:
		parts = append(parts, "It has no Ready condition")
	case ready.Status == metav1.ConditionTrue && len(parts) == 0:
		parts = append(parts, "Ready, and waiting for nothing")
	case ready.Type != "" && ready.Status != metav1.ConditionTrue:
		parts = append(parts, strings.TrimSuffix(fmt.Sprintf("Not ready (%s): %s", ready.Reason, ready.Message), ": "))
	}
	if fight := status.Find(resource, "FieldConflict"); fight.Status == metav1.ConditionTrue {
		parts = append(parts, "In a fight: "+fight.Message)
	}
	return strings.Join(parts, ". ")
}

// next is as exact as the record allows: passes that find nothing to do are not in it.
func next(resource *unstructured.Unstructured, passes []passes.Pass) string {
	const onChange = "when something changes"
	if status.Find(resource, "Paused").Status == metav1.ConditionTrue {
		return "when it is resumed or deleted"
	} else if len(passes) == 0 {
		return onChange
	}
	last := passes[len(passes)-1]
	due := last.Began.Add(last.Duration.Duration + last.Next.Duration)
	failing := last.Result == "failed" && status.Find(resource, "Ready").Status != metav1.ConditionTrue
	switch {
	case failing && time.Now().Before(due):
		return "a retry at " + due.Local().Format(time.TimeOnly) + ", or " + onChange
	case failing:
		return "a retry after a wait that doubles each time, or " + onChange
	case last.Next.Duration > 0 && time.Now().Before(due) && (last.Period.Duration == 0 || time.Until(due) < last.Period.Duration):
		return "at " + due.Local().Format(time.TimeOnly) + ", as the last pass asked, or " + onChange
	case last.Period.Duration > 0:
		return fmt.Sprintf("within its period of %s, or %s", last.Period.Duration, onChange)
	}
	return onChange
}
