package cluster

import (
	"cmp"
	"io"
	"net/http"

	"k8s.io/client-go/transport"
)

// As returns a client that makes its requests as another user. Kinds are still discovered as this one.
func (c *Client) As(user string) (*Client, error) {
	return c.through(func(next http.RoundTripper) http.RoundTripper {
		return transport.NewImpersonatingRoundTripper(transport.ImpersonationConfig{UserName: user}, next)
	})
}

// Metered returns a client that takes what it reads off an allowance of bytes.
// It fails with *http.MaxBytesError when that is spent, and is for one goroutine.
func (c *Client) Metered(allowance *int64) (*Client, error) {
	return c.through(func(next http.RoundTripper) http.RoundTripper { return meter{next, allowance} })
}

func (c *Client) through(wrap transport.WrapperFunc) (*Client, error) {
	wrapped := *c.http
	wrapped.Transport = wrap(cmp.Or(wrapped.Transport, http.DefaultTransport))
	derived, err := NewClient(c.config, &wrapped, c.Manager)
	if err != nil {
		return nil, err
	}
	derived.mapper, derived.Discovery, derived.options = c.mapper, c.Discovery, c.options
	return derived, nil
}

type meter struct {
	next      http.RoundTripper
	allowance *int64
}

func (m meter) RoundTrip(request *http.Request) (*http.Response, error) {
	reply, err := m.next.RoundTrip(request)
	if err == nil {
		reply.Body = meteredBody{http.MaxBytesReader(nil, reply.Body, max(*m.allowance, 0)), m.allowance}
	}
	return reply, err
}

type meteredBody struct {
	io.ReadCloser
	allowance *int64
}

func (b meteredBody) Read(into []byte) (int, error) {
	n, err := b.ReadCloser.Read(into)
	*b.allowance -= int64(n)
	return n, err
}
