package helm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/internal/chart/reach"
	"github.com/opwright/opwright/internal/chart/renderer"
	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/cluster"
	"github.com/opwright/opwright/internal/kube/redact"
	"github.com/opwright/opwright/internal/kube/status"
	"github.com/opwright/opwright/internal/runtime/controller"
	"github.com/opwright/opwright/internal/runtime/dependents"
	"github.com/opwright/opwright/internal/runtime/helm/records"
)

// pass is what all parts of the backend share during one pass.
type pass struct {
	*controller.Pass
	ctx   context.Context
	kind  *kind
	marks marks
	// inputs reads them once.
	inputs func() (*inputs, error)
	// secrets are the values that must stay out of messages.
	secrets redact.Secrets
	// after is when the next pass is wanted, if at all.
	after time.Duration
}

func (p *pass) recheckAt(when time.Time) {
	if !when.IsZero() {
		p.after = controller.Sooner(p.after, max(time.Until(when), time.Millisecond))
	}
}

// find reads an object from the API server. It returns nil where there is none.
func (p *pass) find(ref kube.Ref) (*unstructured.Unstructured, error) {
	live, err := p.Acting.Find(p.ctx, ref)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", ref, err)
	}
	p.noteSecret(live)
	return live, nil
}

// noteSecret keeps a live Secret's values out of messages. It passes over another tenant's, which a forged record may name:
// she could otherwise test guesses by whether they come back masked.
func (p *pass) noteSecret(live *unstructured.Unstructured) {
	if live != nil && (live.GetNamespace() == p.Owner.Namespace || p.marks.isOurs(live)) {
		p.secrets.AddSecret(live)
	}
}

// seen is an object of the release as its watch has it, which costs no request. It is nil where there is none.
func (p *pass) seen(ref kube.Ref) (*dependents.Object, error) {
	seen, err := p.Dependents.Get(p.ctx, p.kind.feed, ref)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", ref, err)
	}
	return seen, nil
}

// place gives an object the namespace that it will have.
func (p *pass) place(object *unstructured.Unstructured) (kube.Ref, error) {
	ref := kube.RefTo(object)
	if ref.APIVersion == "" || ref.Kind == "" || ref.Name == "" {
		return ref, fmt.Errorf("an object needs an apiVersion, a kind and a name, but has %q, %q and %q",
			ref.APIVersion, ref.Kind, ref.Name)
	}
	ref, err := p.Client.Locate(ref, p.Owner.Namespace)
	object.SetNamespace(ref.Namespace)
	return ref, err
}

// wasDeployed reports whether the status shows that this resource has had a release.
func (p *pass) wasDeployed() bool {
	condition := status.Find(p.Resource, deployed)
	return condition.Status == "True" || condition.Reason == "UninstallSuccessful"
}

// options are the annotations that bear on an attempt, so that a change to one makes the next attempt due.
func (p *pass) options() string {
	return p.Annotation(upgradeForceAnnotation) + p.Annotation(hookTimeoutAnnotation) + p.Annotation(skipDryRunAnnotation) + p.Annotation(redrawAnnotation)
}

func (p *pass) clean(err error) error { return p.allSecrets().Clean(err) }

func (p *pass) mask(text string) string { return p.allSecrets().Text(text) }

// allSecrets adds the values that look like credentials, which matter when a pass fails before any Secret exists.
func (p *pass) allSecrets() redact.Secrets {
	p.secrets.AddValues("", p.Resource.Object["spec"])
	p.secrets.AddValues("", p.kind.overrides.values)
	return p.secrets
}

// newFailure counts on from the last failure, if that had the same inputs.
func (p *pass) newFailure(last *records.Failure, basis records.Basis, reason string, cause error) *records.Failure {
	f := &records.Failure{
		Basis: basis, Options: p.options(), Attempts: 1, At: time.Now(), Reason: reason,
		Message: status.Shorten(p.clean(cause).Error()), Permission: p.OperatorLacks(cause) != nil,
	}
	if _, refused := errors.AsType[*reach.Error](cause); refused {
		f.Reason = reach.Reason
	}
	_, f.Costly = errors.AsType[*renderer.LimitError](cause)
	if blocked, ok := errors.AsType[blockedError](cause); ok {
		f.Blockers = blocked.objects
	}
	if last != nil && last.Basis.Inputs == basis.Inputs {
		f.Attempts += last.Attempts
		f.Cleared = without(slices.Concat(last.Cleared, last.Blockers), f.Blockers)
	}
	return f
}

// waiting ends a pass that cannot go on until something else happens. It is no failure.
type waiting struct{ reason, message string }

func (w waiting) Error() string { return w.message }

// isInterruption reports whether work stopped for a reason that passes, so that it is carried on and has not failed.
func isInterruption(err error) bool {
	_, isWaiting := errors.AsType[waiting](err)
	return isWaiting || cluster.IsTransient(err) || errors.Is(err, controller.ErrGone)
}

// heldBack is a failed attempt that is not due again yet.
type heldBack struct {
	*records.Failure
	due time.Time
}

func (h heldBack) Error() string { return h.Message }

func (h heldBack) Unwrap() error {
	if h.Permission {
		return cluster.Refusal(h.Message)
	}
	return nil
}

// blockedError says that objects exist and cannot be given the wanted content, as with an immutable field.
type blockedError struct {
	objects []kube.Ref
	cause   error
}

func (b blockedError) Error() string { return b.cause.Error() }
func (b blockedError) Unwrap() error { return b.cause }

// without returns the refs, each once, that are not among the others.
func without(refs, others []kube.Ref) (rest []kube.Ref) {
	skip := map[kube.ID]bool{}
	for _, ref := range others {
		skip[ref.ID()] = true
	}
	for _, ref := range refs {
		if !skip[ref.ID()] {
			skip[ref.ID()], rest = true, append(rest, ref)
		}
	}
	return rest
}

func isDue(when time.Time) bool { return !when.IsZero() && !time.Now().Before(when) }
