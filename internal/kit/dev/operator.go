package dev

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/opwright/opwright/internal/kit/localrun"
	"github.com/opwright/opwright/internal/kit/sandbox"
)

// operator is the running process, and how far its log has been shown.
type operator struct {
	process *sandbox.Process
	file    *os.File
	log     *bufio.Reader
	partial string
	exited  bool
}

// prepareOperator does all that can fail before the running operator is stopped.
func (s *session) prepareOperator(ctx context.Context) (*localrun.Operator, error) {
	next := localrun.New(s.scratch, s.say)
	if err := next.Load(s.paths.Manifests); err != nil {
		return nil, err
	}
	if live, _ := s.Find(ctx, next.Deployment); live != nil {
		return nil, fmt.Errorf("%s runs in this cluster, and two operators would fight: remove it first", next.Deployment)
	}
	return next, next.Build(ctx, s.project, "0")
}

func (s *session) startOperator(ctx context.Context, next *localrun.Operator) (err error) {
	o := &operator{}
	if o.process, err = next.Start(ctx, s.Cluster); err != nil {
		return err
	}
	s.operator, s.failures = o, nil
	s.say("The operator runs as the service account %s/%s", next.Deployment.Namespace, next.Account)
	o.file, err = os.Open(o.process.Log())
	o.log = bufio.NewReader(o.file)
	return err
}

func (s *session) stopOperator() {
	if o := s.operator; o != nil {
		s.showLog()
		_ = o.process.Stop()
		o.file.Close()
		_ = os.Remove(o.process.Log())
		s.operator = nil
	}
}

// showLog prints what the operator has written since the last call.
func (s *session) showLog() {
	o := s.operator
	if o == nil || o.exited {
		return
	}
	select {
	case <-o.process.Exited():
		o.exited = true
	default:
	}
	for {
		text, err := o.log.ReadString('\n')
		if o.partial += text; err != nil {
			break
		}
		s.relay(strings.TrimSpace(o.partial))
		o.partial = ""
	}
	if o.exited {
		s.say("The operator has stopped. It starts again when you save a file.")
	}
}
