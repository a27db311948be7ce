package records

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/cespare/xxhash/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/opwright/opwright/internal/chart/generated"
	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/cluster"
	"github.com/opwright/opwright/internal/runtime/dependents"
	"github.com/opwright/opwright/internal/runtime/journal"
)

// GeneratedPrefix starts the name of the Secret that has a copy of a release's generated values.
const GeneratedPrefix = "opwright.generated.v1."

const (
	generatedKey     = "generated"
	digestAnnotation = "opwright.io/digest"
)

var generatedFeed = &dependents.Feed{Label: "opwright.io/generated", Value: "v1", Depth: dependents.MetadataOnly, Cause: journal.Dependent}

// Generated is the part of a revision's state that cannot be worked out again.
//
// The helm CLI drops the state whenever it writes a record, as `helm test` and `helm rollback` do.
// So this part has a copy in a Secret that Helm knows nothing of.
type Generated struct {
	Memory generated.Memory `json:"memory"`
	// Rotation is the value of the rotate annotation that the memory is from.
	Rotation string `json:"rotation,omitempty"`
}

// Digest stands for the content. It is empty where there is nothing to keep.
func (g Generated) Digest() string {
	if g.Memory.IsZero() {
		return ""
	}
	text, _ := json.Marshal(g)
	return strconv.FormatUint(xxhash.Sum64(text), 16)
}

func (s Store) generatedRef() kube.Ref {
	return kube.Ref{APIVersion: "v1", Kind: "Secret", Namespace: s.Owner.Namespace, Name: GeneratedPrefix + s.Owner.Name}
}

func (s Store) seenGenerated(ctx context.Context) (*dependents.Object, error) {
	seen, err := s.Dependents.Get(ctx, generatedFeed, s.generatedRef())
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", s.generatedRef(), err)
	}
	return seen, nil
}

// HasGenerated reports whether the copy is this resource's and has this digest. It costs no request.
func (s Store) HasGenerated(ctx context.Context, digest string) (bool, error) {
	seen, err := s.seenGenerated(ctx)
	if digest == "" || seen == nil {
		return digest == "", err
	}
	return seen.Fields.Has(`metadata.annotations["`+digestAnnotation+`"]`, digest) &&
		seen.Fields.Has("metadata.ownerReferences["+s.Owner.Name+"].uid", string(s.Owner.UID)), nil
}

// LoadGenerated returns the copy, or nil if the resource has none.
func (s Store) LoadGenerated(ctx context.Context) (*Generated, error) {
	if seen, err := s.seenGenerated(ctx); seen == nil {
		return nil, err
	}
	secret, err := s.findGenerated(ctx)
	if secret == nil {
		return nil, err
	}
	if _, other := s.Owner.Claim(secret); other != "" {
		return nil, nil
	}
	var saved Generated
	if err := json.Unmarshal(secret.Data[generatedKey], &saved); err != nil {
		return nil, fmt.Errorf("the generated values in Secret %s %w, restore or delete that Secret to go on: %w",
			secret.Name, ErrUnreadable, err)
	}
	return &saved, nil
}

func (s Store) findGenerated(ctx context.Context) (*corev1.Secret, error) {
	secret, err := s.Client.Core.Secrets(s.Owner.Namespace).Get(ctx, s.generatedRef().Name, metav1.GetOptions{})
	if cluster.IsGone(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading %s: %w", s.generatedRef(), err)
	}
	return secret, nil
}

// SaveGenerated writes the copy, unless it is up to date.
func (s Store) SaveGenerated(ctx context.Context, g Generated) error {
	digest := g.Digest()
	if current, err := s.HasGenerated(ctx, digest); current || err != nil {
		return err
	}
	text, err := json.Marshal(g)
	if err != nil {
		return err
	}
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Name: s.generatedRef().Name, OwnerReferences: s.Owner.Adopt(nil),
			Labels: map[string]string{generatedFeed.Label: generatedFeed.Value}, Annotations: map[string]string{digestAnnotation: digest},
		},
		Type: kube.GeneratedValuesType, Data: map[string][]byte{generatedKey: text},
	}
	stored, err := s.write(ctx, secret)
	if apierrors.IsAlreadyExists(err) {
		var old *corev1.Secret
		if old, err = s.findGenerated(ctx); old != nil {
			secret.ResourceVersion = old.ResourceVersion
		}
		if err == nil {
			stored, err = s.write(ctx, secret)
		}
	}
	if err != nil {
		return fmt.Errorf("storing the generated values in %s: %w", s.generatedRef(), err)
	}
	s.Dependents.Saw(ctx, generatedFeed, s.generatedRef(), cluster.FromMetadata(&stored))
	return nil
}

// DeleteGenerated removes the copy, if the resource has one.
func (s Store) DeleteGenerated(ctx context.Context) error {
	seen, err := s.seenGenerated(ctx)
	if seen == nil {
		return err
	}
	return s.Client.Delete(ctx, s.generatedRef(), seen.UID)
}
