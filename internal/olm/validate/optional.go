package validate

import (
	"fmt"
	"slices"

	"github.com/operator-framework/api/pkg/validation"
	interfaces "github.com/operator-framework/api/pkg/validation/interfaces"
	"k8s.io/apimachinery/pkg/labels"
)

// Optional is a validator that runs only when it is selected.
type Optional struct {
	Name, Suite, Summary string
	validator            interfaces.Validator
}

const suite = "operatorframework"

// Optionals are all that can be selected.
var Optionals = []Optional{
	{"operatorhubv2", suite, "What OperatorHub.io asks of a CSV", validation.OperatorHubV2Validator},
	{"capabilities", suite, "The capability level is a known one", validation.StandardCapabilitiesValidator},
	{"categories", suite, "The categories are known, or listed in the file OPERATOR_BUNDLE_CATEGORIES", validation.StandardCategoriesValidator},
	{"good-practices", suite, "Resource requests, channel names and descriptions", validation.GoodPracticesValidator},
	{"alpha-deprecated-apis", suite, "APIs that the value k8s-version has removed", validation.AlphaDeprecatedAPIsValidator},
	{"operatorhub", "", "Deprecated: select the suite", validation.OperatorHubValidator}, //nolint:staticcheck // users select it by name
	{"community", "", "Deprecated: OpenShift's community catalog; takes index-path", validation.CommunityOperatorValidator},
	{"multiarch", "", "Pulls the images to compare their platforms with the labels; takes container-tools", validation.MultipleArchitecturesValidator},
}

// Labels are what a selector sees of it.
func (o Optional) Labels() labels.Set {
	if o.Suite == "" {
		return labels.Set{"name": o.Name}
	}
	return labels.Set{"name": o.Name, "suite": o.Suite}
}

// Select returns the validators that match a label selector. An empty one selects none.
func Select(selector string) ([]Optional, error) {
	parsed, err := labels.Parse(selector)
	if err != nil || selector == "" {
		return nil, err
	}
	chosen := slices.DeleteFunc(slices.Clone(Optionals), func(o Optional) bool { return !parsed.Matches(o.Labels()) })
	if len(chosen) == 0 {
		return nil, fmt.Errorf("the selector %q matches no validator: --list-optional shows them", selector)
	}
	return chosen, nil
}
