package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/opwright/opwright/internal/kit/connect"
	"github.com/opwright/opwright/internal/kube"
)

// follow approves the plan for a CSV, and waits until that has succeeded.
func (r *Run) follow(ctx context.Context, csv string) error {
	if err := r.Await(ctx, "the InstallPlan", func() (string, error) { return r.advancePlan(ctx, csv) }); err != nil {
		return err
	}
	if err := awaitCSV(ctx, r.Cluster, r.olm(v1alpha1.ClusterServiceVersionKind, csv)); err != nil {
		return err
	}
	r.Say("OLM has installed %s", csv)
	return nil
}

func (r *Run) advancePlan(ctx context.Context, csv string) (string, error) {
	s, err := r.subscription(ctx)
	if s == nil {
		return "", cmp.Or(err, errors.New("the Subscription was deleted"))
	}
	var plan *v1alpha1.InstallPlan
	if s.Status.InstallPlanRef != nil {
		plan, err = connect.Get[v1alpha1.InstallPlan](ctx, r.Cluster, r.olm(v1alpha1.InstallPlanKind, s.Status.InstallPlanRef.Name))
	}
	if plan == nil || !slices.Contains(plan.Spec.ClusterServiceVersionNames, csv) {
		return r.subscriptionObstacle(ctx, s), err
	}
	ref := r.olm(v1alpha1.InstallPlanKind, plan.Name)
	if !plan.Spec.Approved {
		if err := r.patch(ctx, ref, object{"spec": object{"approved": true}}); err != nil {
			return "", err
		}
		r.Say("Approved %s", ref)
	}
	reasons := []string{fmt.Sprintf("%s is %s", ref, cmp.Or(plan.Status.Phase, "new")), plan.Status.Message}
	for _, condition := range plan.Status.Conditions {
		reasons = append(reasons, condition.Message)
	}
	for _, lookup := range plan.Status.BundleLookups {
		for _, condition := range lookup.Conditions {
			reasons = append(reasons, condition.Message)
		}
	}
	if plan.Status.Phase == v1alpha1.InstallPlanPhaseFailed {
		return "", errors.New(join(reasons))
	} else if made, err := r.Find(ctx, r.olm(v1alpha1.ClusterServiceVersionKind, csv)); made != nil || err != nil {
		return "", err
	}
	return join(reasons), nil
}

func join(reasons []string) string {
	return strings.Join(slices.Compact(slices.DeleteFunc(reasons, func(reason string) bool { return reason == "" })), ": ")
}

func (r *Run) subscriptionObstacle(ctx context.Context, s *v1alpha1.Subscription) string {
	reasons := []string{"the Subscription " + s.Name + " has none yet"}
	for _, condition := range s.Status.Conditions {
		if condition.Status == corev1.ConditionTrue {
			reasons = append(reasons, string(condition.Type), condition.Message)
		}
	}
	source, _ := connect.Get[v1alpha1.CatalogSource](ctx, r.Cluster, r.olm(v1alpha1.CatalogSourceKind, r.catalogName()))
	if source == nil || source.Status.GRPCConnectionState == nil {
		reasons = append(reasons, "OLM's catalog-operator has not connected to the catalog")
	} else if state := source.Status.GRPCConnectionState.LastObservedState; state != "READY" {
		reasons = append(reasons, "the connection to the catalog is "+state)
	}
	return join(reasons)
}

func awaitCSV(ctx context.Context, c *connect.Cluster, ref kube.Ref) error {
	return c.Await(ctx, ref.String(), func() (string, error) {
		csv, err := connect.Get[v1alpha1.ClusterServiceVersion](ctx, c, ref)
		if csv == nil {
			return "it does not exist", err
		} else if csv.Status.Phase == v1alpha1.CSVPhaseSucceeded {
			return "", nil
		}
		reasons := []string{"it is " + string(cmp.Or(csv.Status.Phase, "new")), string(csv.Status.Reason), csv.Status.Message}
		for _, requirement := range csv.Status.RequirementStatus {
			if requirement.Status != v1alpha1.RequirementStatusReasonPresent {
				reasons = append(reasons, fmt.Sprintf("%s %s is %s", requirement.Kind, requirement.Name, requirement.Status))
			}
		}
		for _, deployment := range csv.Spec.InstallStrategy.StrategySpec.DeploymentSpecs {
			reasons = append(reasons, podsObstacle(ctx, c, ref.Namespace, deployment.Spec.Selector))
		}
		if csv.Status.Phase == v1alpha1.CSVPhaseFailed {
			return "", fmt.Errorf("%s: %s", ref, join(reasons))
		}
		return join(reasons), nil
	})
}

func podsObstacle(ctx context.Context, c *connect.Cluster, namespace string, selector *metav1.LabelSelector) string {
	pods, _ := connect.List[corev1.Pod](ctx, c, kube.Ref{APIVersion: "v1", Kind: "Pod", Namespace: namespace}, metav1.FormatLabelSelector(selector))
	for _, pod := range pods {
		if obstacle := connect.PodObstacle(pod); obstacle != "" {
			return obstacle
		}
	}
	return ""
}
