package helm

import (
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/opwright/opwright/internal/kube/cluster"
)

// An error that should pass may be a lasting one in disguise. It is believed this many times in a row.
const maxSetbacks = 2

// setbacks keeps an operation from being retried for ever on an error that only looks transient.
type setbacks struct {
	message string
	count   int
}

// note takes an operation's latest outcome, and reports whether the operation should fail on it.
//
// An internal error that stays is most often a webhook that is down. Any other is waited out,
// but not while a newer spec, which may be the correction, is held up behind it.
func (s *setbacks) note(err error, superseded bool) (givesUp bool) {
	if _, answered := errors.AsType[*apierrors.StatusError](err); !answered || !cluster.IsTransient(err) {
		*s = setbacks{}
		return false
	}
	if err.Error() != s.message {
		*s = setbacks{message: err.Error()}
	}
	s.count++
	return s.count > maxSetbacks && (superseded || apierrors.IsInternalError(err))
}
