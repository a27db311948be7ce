package ansible

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/opwright/opwright/internal/format/limits"
	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/runtime/ansible/proxy"
	"github.com/opwright/opwright/internal/runtime/ansible/worker"
	"github.com/opwright/opwright/internal/runtime/controller"
)

var errTooMuchOutput = fmt.Errorf("the run printed more than %d MiB: look for a loop without end, or lower the verbosity", limits.RunOutputBytes>>20)

// run is one execution of a playbook.
type run struct {
	*backend
	*controller.Pass
	ctx      context.Context
	cancel   context.CancelCauseFunc
	content  *content
	secrets  *secrets
	tracker  *tracker
	polls    polls
	progress progress
}

func (b *backend) newRun(ctx context.Context, p *controller.Pass, c *content) *run {
	r := &run{backend: b, Pass: p, content: c, secrets: newSecrets(), polls: polls{firstRead: map[kube.ID]time.Time{}}}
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
	o.err, o.result = r.secrets.clean(o.err), r.secrets.text(o.result)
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
	workingDir, err := r.workingDir(folder)
	if err != nil {
		return o, fmt.Errorf("making the run's working directory, TMPDIR must be writable: %w", err)
	}
	defer os.Remove(filepath.Join(workingDir, rolePlaybook))
	session := r.proxy.Open(proxy.Run{Owner: r.Owner, Account: r.Account, Marks: r.marks}, r.tracker)
	defer session.Close()
	r.secrets.add(session.Token)
	request, err := r.prepare(folder, workingDir, session, extra)
	if err != nil {
		return o, fmt.Errorf("writing the run's files, TMPDIR must be writable: %w", err)
	}

	go r.cancelOnDeletion()
	ctx := r.ctx
	if limit, passed := r.chooseTimeout(); limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, limit, passed)
		defer cancel()
	}
	defer r.startReportingProgress()()
	story, log := &story{}, r.newTaskLog()
	code, err := r.worker.Run(ctx, request, func(event worker.Event) {
		r.secrets.addEvent(event)
		if story.add(event); story.printed > limits.RunOutputBytes {
			r.cancel(errTooMuchOutput)
			return
		}
		if event.Type == "task" {
			r.forgetPolls()
			r.progress.startTask(event.Task)
		}
		log.add(event)
	})
	output := r.secrets.text(story.output.String())
	log.end(output)
	r.artifacts.save(r.ctx, r.Owner.Ref, output, r.number(artifactsAnnotation, r.settings.artifacts))
	r.accountRefused = session.AccountWasRefused()
	return story.outcome(code, err), r.refusedOverride(folder, extra.undeclared)
}

// workingDir is the resource's own, except in a preview, which must leave nothing behind.
func (r *run) workingDir(runFolder string) (string, error) {
	if r.DryRun {
		return os.MkdirTemp(runFolder, workingDirName)
	}
	return r.folders.openWorkingDir(r.Owner)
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

func (r *run) newTaskLog() *taskLog {
	level := strings.ToLower(r.logEvents)
	verbosity, _ := strconv.Atoi(os.Getenv("ANSIBLE_VERBOSITY"))
	if level != logNothing && max(verbosity, r.number(verbosityAnnotation, 0)) > 0 {
		level = logEverything
	}
	whole, _ := strconv.ParseBool(os.Getenv("ANSIBLE_DEBUG_LOGS"))
	return &taskLog{out: os.Stdout, prefix: r.Owner.String() + " | ", level: level, whole: whole, mask: r.secrets.text}
}
