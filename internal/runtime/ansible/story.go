package ansible

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/opwright/opwright/internal/runtime/ansible/worker"
)

const (
	// Of a longer output, this much is kept of the start and at least as much of the end.
	outputEnds = 512 << 10
	// Rescued failures pile up too, and only the last few can be the real ones.
	maxFailures = 100
)

// outcome is how a run ended.
type outcome struct {
	err error
	// result is what the task that failed last returned.
	result string
	// counts is nil if the play never came to its recap.
	counts  *worker.Counts
	requeue time.Duration
}

// story gathers what a run tells.
type story struct {
	printed  int
	output   output
	current  worker.Event
	failures []worker.Event
	recap    map[string]worker.Counts
	requeue  time.Duration
}

func (s *story) add(event worker.Event) {
	s.printed += len(event.Message)
	switch event.Type {
	case "":
		s.output.add(event.Message)
	case "task":
		s.current = event
	case "failed":
		s.failures = append(s.failures[max(0, len(s.failures)-maxFailures):], event)
	case "recap":
		s.recap = event.Hosts
	case "requeue":
		s.requeue, _ = time.ParseDuration(event.Message)
	}
}

// outcome goes by the exit status, since a failed task may have been rescued and a good recap may hide an error.
func (s *story) outcome(code int, err error) outcome {
	o := outcome{requeue: s.requeue}
	if s.recap != nil {
		o.counts = new(s.recap["localhost"])
	}
	switch {
	case err != nil && s.current.Task != "" && s.recap == nil:
		o.err = fmt.Errorf("%s: %w", describeTask(s.current), err)
	case err != nil:
		o.err = err
	case code != 0:
		failures := s.unrescued()
		o.err = errors.New(s.describeFailure(failures, code))
		if len(failures) > 0 {
			o.result = failures[len(failures)-1].Result
		}
	}
	return o
}

var (
	// How Ansible starts an error before and since 2.19, and how its argument parser does.
	errorStart = regexp.MustCompile(`(?m)^(ERROR! |\[ERROR\]: |ERROR: |ansible-playbook: error: )`)
	crashStart = regexp.MustCompile(`(?m)^Traceback `)
)

// unrescued returns the failures that the recap counts.
func (s *story) unrescued() (failures []worker.Event) {
	left := map[string]int{}
	for host, counts := range s.recap {
		left[host] = counts.Failures + counts.Unreachable
	}
	for _, event := range slices.Backward(s.failures) {
		if left[event.Host] > 0 {
			left[event.Host]--
			failures = slices.Insert(failures, 0, event)
		}
	}
	return failures
}

func (s *story) describeFailure(failures []worker.Event, code int) string {
	var causes []string
	for _, event := range failures {
		causes = append(causes, describeTask(event)+": "+event.Message)
	}
	if len(causes) > 0 {
		return strings.Join(causes, "\n")
	}
	text := s.output.String()
	starts := errorStart.FindAllStringIndex(text, -1)
	if len(starts) == 0 {
		starts = crashStart.FindAllStringIndex(text, -1)
	}
	if len(starts) == 0 {
		return fmt.Sprintf("ansible-playbook exited with status %d", code)
	}
	text, _, _ = strings.Cut(text[starts[len(starts)-1][0]:], "PLAY RECAP")
	return strings.Join(strings.Fields(text), " ")
}

func describeTask(event worker.Event) string {
	if event.Path == "" {
		return fmt.Sprintf("task %q", event.Task)
	}
	return fmt.Sprintf("task %q at %s", event.Task, event.Path)
}

// output holds both ends of what a run printed.
type output struct {
	head, tail []byte
	dropped    int
}

func (o *output) add(line string) {
	if len(o.head) < outputEnds {
		o.head = append(o.head, line...)
		return
	}
	if o.tail = append(o.tail, line...); len(o.tail) > 2*outputEnds {
		cut := len(o.tail) - outputEnds
		// Whole lines, or half a secret could escape its mask.
		cut += max(0, slices.Index(o.tail[cut:], '\n')+1)
		o.tail, o.dropped = slices.Delete(o.tail, 0, cut), o.dropped+cut
	}
}

func (o *output) String() string {
	if o.dropped == 0 {
		return string(o.head) + string(o.tail)
	}
	return fmt.Sprintf("%s[... %d bytes left out ...]\n%s", o.head, o.dropped, o.tail)
}
