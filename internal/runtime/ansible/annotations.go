package ansible

import (
	"cmp"
	"fmt"
	"strconv"
	"time"
)

// Annotations that users set. None may ask for more than the operator's owner allows.
const (
	sdkAnnotations      = "ansible.sdk.operatorframework.io/"
	periodAnnotation    = sdkAnnotations + "reconcile-period"
	verbosityAnnotation = sdkAnnotations + "verbosity"
	artifactsAnnotation = sdkAnnotations + "max-runner-artifacts"
	timeoutAnnotation   = "opwright.io/run-timeout"
)

// number reads an annotation. A bad one is ignored.
func (r *run) number(annotation string, otherwise int) int {
	if n, err := strconv.Atoi(r.Annotation(annotation)); err == nil && n >= 0 {
		return n
	}
	return otherwise
}

// chooseVerbosity has a ceiling because from 3 on Ansible prints each task's arguments and environment.
// Those may hold the operator's own credentials, which no mask knows.
func (r *run) chooseVerbosity() int {
	usual := r.verbosityOf(r.GroupVersionKind)
	asked, ceiling := min(r.number(verbosityAnnotation, usual), maxVerbosity), max(usual, r.verbosityCeiling)
	if asked > ceiling {
		r.Warn("AnnotationLimited", "the annotation %s asks for %d, but the verbosity is %d: "+
			"the operator's --max-ansible-verbosity allows no more", verbosityAnnotation, asked, ceiling)
	}
	return min(asked, ceiling)
}

// chooseTimeout returns zero for no limit, and the error for a run that passes it.
// A resource can only shorten it, since a run holds one of the few slots that all resources share.
func (r *run) chooseTimeout() (limit time.Duration, passed error) {
	allowed := cmp.Or(r.settings.timeout, r.timeout)
	asked := r.Duration(timeoutAnnotation, allowed)
	if asked > 0 && (asked < allowed || allowed <= 0) {
		return asked, fmt.Errorf("the run timed out after %s, allow more with the annotation %s", asked, timeoutAnnotation)
	}
	if asked != allowed {
		r.Warn("AnnotationLimited", "the annotation %s asks for more than %s, which is all that the operator's runTimeout allows",
			timeoutAnnotation, allowed)
	}
	return allowed, fmt.Errorf("the run timed out after %s, allow more with runTimeout in watches.yaml", allowed)
}
