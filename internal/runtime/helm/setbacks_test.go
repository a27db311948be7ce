package helm

import (
	"context"
	"errors"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

func TestAnErrorThatLooksTransientIsNotBelievedForEver(t *testing.T) {
	busy, internal := apierrors.NewTooManyRequests("busy", 0), apierrors.NewInternalError(errors.New("a webhook is down"))
	for _, c := range []struct {
		why        string
		outcomes   []error
		superseded bool
		givesUp    bool
	}{
		{"a busy server is waited out", []error{busy, busy, busy, busy}, false, false},
		{"but not with a newer spec behind it", []error{busy, busy, busy}, true, true},
		{"which does not make a blip a failure", []error{busy, busy}, true, false},
		{"an internal error that stays", []error{internal, internal, internal}, false, true},
		{"progress starts the count again", []error{internal, internal, waiting{}, internal}, false, false},
		{"an outage says nothing of the revision", []error{context.DeadlineExceeded, context.DeadlineExceeded, context.DeadlineExceeded}, true, false},
	} {
		var s setbacks
		var got bool
		for _, err := range c.outcomes {
			got = s.note(err, c.superseded)
		}
		if got != c.givesUp {
			t.Errorf("%s: gives up is %t", c.why, got)
		}
	}
}
