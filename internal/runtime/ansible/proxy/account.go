package proxy

import (
	"errors"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/transport"
)

// impersonate makes a request that of the session's account, if it has one. The call is nil for a request that is only passed on.
func (s *Session) impersonate(out *http.Request, call *Call) error {
	if s.Account == "" {
		return nil
	}
	// Dropping such a header would give the task other rights than those it asked for.
	for name := range out.Header {
		if strings.HasPrefix(name, "Impersonate-") {
			return apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("this run acts as "+s.Account+
				" and cannot send the header "+name+": remove the task's impersonation, or serviceAccount from watches.yaml"))
		}
	}
	if !s.isStatusWork(call) {
		out.Header.Set(transport.ImpersonateUserHeader, s.Account)
	}
	return nil
}

// AccountWasRefused reports whether the API server has refused the session's account anything.
func (s *Session) AccountWasRefused() bool { return s.accountRefused.Load() }

// isStatusWork reports whether a call reads the run's own resource or sets its status, as k8s_status does.
// That stays the operator's: a tenant's account needs no right to write a status that others rely on.
func (s *Session) isStatusWork(call *Call) bool {
	if call == nil || call.ID() != s.Owner.ID() || call.hasTail {
		return false
	}
	return call.Subresource == "status" || call.Subresource == "" && call.Verb == "get"
}
