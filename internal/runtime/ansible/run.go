package ansible

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/internal/format/limits"
	"github.com/opwright/opwright/internal/format/variables"
	"github.com/opwright/opwright/internal/runtime/ansible/worker"
	"github.com/opwright/opwright/internal/runtime/controller"
)

var errTooMuchOutput = fmt.Errorf("the run printed more than %d MiB: look for a loop without end, or lower the verbosity", limits.RunOutputBytes>>20)

// run is one execution of a playbook.
type run struct {
	*backend
	*controller.Pass
	ctx     context.Context
	cancel  context.CancelCauseFunc
	content *content
	secrets *secrets
	tracker *tracker
}

func (b *backend) newRun(ctx context.Context, p *controller.Pass, c *content) *run {
	r := &run{backend: b, Pass: p, content: c, secrets: newSecrets()}
	r.ctx, r.cancel = context.WithCancelCause(ctx)
	r.secrets.addObject(p.Resource)
	r.secrets.addValues(p.Resource.Object["spec"], b.settings.content.vars, c.vars)
	r.tracker = r.newTracker(ctx)
	return r
}

func (r *run) wasCancelled() bool { return errors.Is(context.Cause(r.ctx), controller.ErrGone) }

func (r *run) execute() (o outcome) {
	defer r.cancel(nil)
	reportStart(r.Pass)
	err := r.Report(r.ctx)
	if errors.Is(err, controller.ErrGone) {
		r.cancel(err)
	} else if err == nil {
		o, err = r.playbook()
	}
	if err != nil {
		o.err = err
	}
	o.err = r.secrets.clean(o.err)
	return o
}

func (r *run) playbook() (o outcome, err error) {
	extra, err := r.variables()
	if err != nil {
		return o, err
	}
	folder, err := r.files.newRunFolder()
	if err != nil {
		return o, err
	}
	defer removeTree(folder)
	session := r.proxy.Open(r.Owner, r.marks, r.tracker)
	defer session.Close()
	r.secrets.add(session.Token)
	request, err := r.prepare(folder, session, extra)
	if err != nil {
		return o, fmt.Errorf("writing the run's files, TMPDIR must be writable: %w", err)
	}

	go r.cancelOnDeletion()
	ctx := r.ctx
	if limit := r.Duration(timeoutAnnotation, cmp.Or(r.settings.timeout, r.timeout)); limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, limit, fmt.Errorf("the run timed out after %s, allow more with the annotation %s", limit, timeoutAnnotation))
		defer cancel()
	}
	story, log := &story{}, r.newTaskLog()
	code, err := r.worker.Run(ctx, request, func(event worker.Event) {
		r.secrets.addEvent(event)
		if story.add(event); story.printed > limits.RunOutputBytes {
			r.cancel(errTooMuchOutput)
			return
		}
		log.add(event)
	})
	output := r.secrets.text(story.output.String())
	log.end(output)
	r.artifacts.save(r.ctx, r.Owner.Ref, output, r.number(artifactsAnnotation, r.settings.artifacts))
	return story.outcome(code, err), nil
}

// cancelOnDeletion lets a run finish if it has deleted its resource itself.
func (r *run) cancelOnDeletion() {
	select {
	case <-r.ctx.Done():
	case <-r.Deleted:
		if !r.tracker.deletesOwner.Load() {
			r.cancel(controller.ErrGone)
		}
	}
}

func (r *run) variables() (map[string]any, error) {
	// The spec is the one that this pass answers for, and the status the newest.
	resource := &unstructured.Unstructured{Object: maps.Clone(r.Resource.Object)}
	if status, has := r.Latest().Object["status"]; has {
		resource.Object["status"] = status
	}
	extra, notes, err := variables.Of(resource, r.settings.variables)
	if err != nil {
		return nil, err
	}
	for _, note := range notes {
		r.Warn("KeyIgnored", "%s", note)
	}
	maps.Copy(extra, r.settings.content.vars)
	maps.Copy(extra, r.content.vars)
	return extra, nil
}

func (r *run) arguments(playbook, variablesFile, inventory string) []string {
	args := slices.Concat(r.args, []string{"-i", inventory, "-e", "@" + variablesFile})
	if verbosity := min(r.number(verbosityAnnotation, r.verbosityOf(r.GroupVersionKind)), maxVerbosity); verbosity > 0 {
		args = append(args, "-"+strings.Repeat("v", verbosity))
	}
	return append(args, playbook)
}

// number reads an annotation. A bad one is ignored.
func (r *run) number(annotation string, otherwise int) int {
	if n, err := strconv.Atoi(r.Annotation(annotation)); err == nil && n >= 0 {
		return n
	}
	return otherwise
}

func (r *run) newTaskLog() *taskLog {
	level := strings.ToLower(r.logEvents)
	verbosity, _ := strconv.Atoi(os.Getenv("ANSIBLE_VERBOSITY"))
	if level != logNothing && max(verbosity, r.number(verbosityAnnotation, 0)) > 0 {
		level = logEverything
	}
	whole, _ := strconv.ParseBool(os.Getenv("ANSIBLE_DEBUG_LOGS"))
	return &taskLog{out: os.Stdout, prefix: r.Owner.String() + " | ", level: level, whole: whole, mask: r.secrets.text}
}
