package proxy

import (
	"bytes"
	"io"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/opwright/opwright/internal/kube/cluster"
)

// sendCreate repeats a create that lost a race, as one can over a quota's count.
// kubernetes.core takes any 409 to mean that the object exists, and would report success without it.
func (w *write) sendCreate() (reply *http.Response, err error) {
	err = cluster.RetryOnConflict(func() error {
		//nolint:bodyclose // The reply goes on to the run.
		if reply, err = w.send(); err != nil || reply.StatusCode != http.StatusConflict {
			return err
		}
		text, err := io.ReadAll(io.LimitReader(reply.Body, maxBody))
		reply.Body.Close()
		reply.Body = io.NopCloser(bytes.NewReader(text))
		if refusal := (&apierrors.StatusError{}); json.Unmarshal(text, &refusal.ErrStatus) == nil && apierrors.IsConflict(refusal) {
			return refusal
		}
		return err
	})
	if apierrors.IsConflict(err) {
		err = apierrors.NewServiceUnavailable("nothing was created: " + err.Error())
	}
	return reply, err
}
