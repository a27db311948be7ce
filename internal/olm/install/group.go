package install

import (
	"context"
	"fmt"
	"slices"
	"strings"

	operatorsv1 "github.com/operator-framework/api/pkg/operators/v1"
	"github.com/operator-framework/api/pkg/operators/v1alpha1"

	"github.com/opwright/opwright/internal/kit/connect"
	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/olm/bundle"
)

func (r *Run) group(name string) kube.Ref {
	return r.Ref(operatorsv1.GroupVersion.String(), operatorsv1.OperatorGroupKind, name)
}

// targetNamespaces reads --install-mode. None means all.
func targetNamespaces(b *bundle.Bundle, mode, own string) ([]string, error) {
	name, list, _ := strings.Cut(mode, "=")
	kind, targets := v1alpha1.InstallModeType(name), strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' })
	if mode == "" {
		if kind = v1alpha1.InstallModeTypeAllNamespaces; !b.Supports(kind) {
			kind = v1alpha1.InstallModeTypeOwnNamespace
		}
	}
	switch {
	case kind == v1alpha1.InstallModeTypeOwnNamespace && list == "":
		targets = []string{own}
	case kind == v1alpha1.InstallModeTypeAllNamespaces && list == "":
	case kind == v1alpha1.InstallModeTypeSingleNamespace && len(targets) == 1:
	case kind == v1alpha1.InstallModeTypeMultiNamespace && len(targets) > 0:
	default:
		return nil, fmt.Errorf("--install-mode is %q: use AllNamespaces, OwnNamespace, SingleNamespace=a or MultiNamespace=a,b", mode)
	}
	return slices.Sorted(slices.Values(targets)), supports(b, own, targets)
}

func supports(b *bundle.Bundle, own string, targets []string) error {
	modes, err := v1alpha1.NewInstallModeSet(b.CSV.Spec.InstallModes)
	if len(targets) == 0 {
		targets = []string{""}
	}
	if err == nil {
		err = modes.Supports(own, targets)
	}
	if err != nil {
		return fmt.Errorf("%s: %w: give an --install-mode that its installModes support", b.CSV.Name, err)
	}
	return nil
}

// ensureGroup takes the namespace's OperatorGroup if it suits, since there can be only one.
func (r *Run) ensureGroup(ctx context.Context, b *bundle.Bundle, targets []string, asked bool) error {
	groups, err := connect.List[operatorsv1.OperatorGroup](ctx, r.Cluster, r.group(""), "")
	switch {
	case err != nil:
		return err
	case len(groups) == 0:
		_, err := r.Make(ctx, r.group(groupName), &operatorsv1.OperatorGroup{ObjectMeta: r.marked(), Spec: operatorsv1.OperatorGroupSpec{TargetNamespaces: targets}})
		return err
	case len(groups) > 1:
		return fmt.Errorf("the namespace %s has %d OperatorGroups, and OLM works only with one: delete the others", r.Namespace, len(groups))
	}
	has := groups[0].Spec.TargetNamespaces
	if groups[0].Spec.Selector != nil && len(has) == 0 {
		has = groups[0].Status.Namespaces
	}
	if slices.Sort(has); asked && !slices.Equal(has, targets) || supports(b, r.Namespace, has) != nil {
		return fmt.Errorf("%s is for the namespaces %q, which does not suit this install mode: use another namespace", r.group(groups[0].Name), has)
	}
	return nil
}
