package sandbox

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// Account is a service account that a program can run as.
type Account struct {
	Kubeconfig string

	user  string
	audit *auditLog
}

// Account writes a kubeconfig for a service account that exists.
func (s *Sandbox) Account(ctx context.Context, namespace, name string) (*Account, error) {
	a := &Account{filepath.Join(s.Dir, namespace+"."+name+".kubeconfig"), "system:serviceaccount:" + namespace + ":" + name, &s.audit}
	return a, s.WriteKubeconfig(ctx, namespace, name, a.Kubeconfig)
}

// Request is one request, as the API server logged it.
type Request struct {
	Verb, URI string
	// Resource is like "pods" or "pods/status". It is empty for discovery.
	Resource, Name   string
	Group, Namespace string
	Code             int
	// Message is the server's, for a refusal.
	Message string
	At      time.Time
}

func (r Request) String() string { return fmt.Sprintf("%s %s: %d", r.Verb, r.URI, r.Code) }

// Writes reports whether the request asks for a change, which a dry run does not.
func (r Request) Writes() bool {
	return !slices.Contains([]string{"get", "list", "watch"}, r.Verb) && !strings.Contains(r.URI, "dryRun=")
}

// Requests returns all that the account has asked so far, in order.
func (a *Account) Requests() ([]Request, error) {
	a.audit.mu.Lock()
	defer a.audit.mu.Unlock()
	err := a.audit.catchUp()
	return slices.Clone(a.audit.byUser[a.user]), err
}

type auditLog struct {
	path string

	mu     sync.Mutex
	read   int64
	byUser map[string][]Request
}

func (l *auditLog) catchUp() error {
	file, err := os.Open(l.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.Seek(l.read, io.SeekStart); err != nil {
		return err
	}
	for lines := bufio.NewReader(file); ; {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = l.add(line)
		}
		if err != nil {
			return err
		}
		l.read += int64(len(line))
	}
}

func (l *auditLog) add(line []byte) error {
	var event struct {
		Stage, Verb, RequestURI string
		User                    struct{ Username string }
		ObjectRef               struct{ APIGroup, Namespace, Resource, Subresource, Name string }
		StageTimestamp          time.Time
		ResponseStatus          struct {
			Code    int
			Message string
		}
	}
	if err := json.Unmarshal(line, &event); err != nil {
		return err
	}
	// A watch counts when it starts, and anything else when it ends.
	if (event.Verb == "watch") != (event.Stage == "ResponseStarted") {
		return nil
	}
	if l.byUser == nil {
		l.byUser = map[string][]Request{}
	}
	target := event.ObjectRef
	l.byUser[event.User.Username] = append(l.byUser[event.User.Username], Request{
		Verb: event.Verb, URI: event.RequestURI, Resource: strings.TrimSuffix(target.Resource+"/"+target.Subresource, "/"), Name: target.Name,
		Group: target.APIGroup, Namespace: target.Namespace, Code: event.ResponseStatus.Code, Message: event.ResponseStatus.Message, At: event.StageTimestamp,
	})
	return nil
}
