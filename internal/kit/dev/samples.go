package dev

import (
	"context"
	"errors"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/opwright/opwright/internal/kit/localrun"
	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/status"
)

// samples are the resources that the session shows.
type samples struct {
	refs  []kube.Ref
	shown map[kube.Ref]status.Condition
	turn  int
}

func (s *session) applySamples(ctx context.Context, operator *localrun.Operator) error {
	built, err := operator.ReadSamples(s.paths.Samples)
	if len(built) == 0 && err == nil {
		s.say("There is no sample in %s: add an API with `opwright create api`, or give --samples", localrun.Samples)
	}
	turns := operator.NewTurns(built)
	for _, sample := range built {
		turns.Await(ctx, s.Cluster, sample, func() { s.show(ctx) })
		// One bad sample does not keep the others from running.
		failure := s.objects.put(ctx, operator.SampleNamespace(), sample)
		if ref := kube.RefTo(sample); failure == nil && !slices.Contains(s.samples.refs, ref) {
			s.samples.refs = append(s.samples.refs, ref)
		} else if failure != nil {
			s.say("Error: %v", failure)
		}
	}
	return errors.Join(err, ctx.Err())
}

// showSamples looks at one sample each time, and says how it is if that has changed.
func (s *session) showSamples(ctx context.Context) {
	all := s.samples
	if len(all.refs) == 0 {
		return
	}
	all.turn++
	ref := all.refs[all.turn%len(all.refs)]
	sample, _ := s.Find(ctx, ref)
	if sample == nil {
		return
	}
	// A Go operator need not call it Ready.
	condition := status.Find(sample, "Ready")
	if condition.Type == "" {
		condition = status.Find(sample, "Available")
	}
	if condition.Type != "" && condition != all.shown[ref] {
		all.shown[ref] = condition
		s.sayReadiness(ref, condition)
	}
}

// sayReadiness leaves out a message that the operator's log has shown already.
func (p *printer) sayReadiness(ref kube.Ref, condition status.Condition) {
	key := strings.TrimPrefix(ref.Key().String(), "/")
	switch {
	case condition.Status == metav1.ConditionTrue:
		delete(p.failures, key)
		p.say("%s is %s", ref, condition.Type)
	case condition.Message == "" || p.wasPrinted(key, condition.Message):
		p.say("%s is not %s", ref, condition.Type)
	default:
		p.remember(key, condition.Message)
		p.say("%s is not %s: %s", ref, condition.Type, condition.Message)
	}
}
