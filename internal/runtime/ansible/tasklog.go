package ansible

import (
	"io"
	"strings"

	"github.com/opwright/opwright/internal/runtime/ansible/worker"
)

// The values of --ansible-log-events. Any other means tasks.
const (
	logEverything = "everything"
	logNothing    = "nothing"
)

// taskLog prints a run's progress. Each line names the resource, since runs go on side by side.
type taskLog struct {
	out    io.Writer
	prefix string
	level  string
	// whole also prints Ansible's own output in one piece at the end.
	whole bool
	mask  func(string) string
}

func (l *taskLog) add(event worker.Event) {
	switch l.level {
	case logNothing:
	case logEverything:
		if event.Type == "" {
			l.print(event.Message)
		}
	default:
		l.print(describeEvent(event))
	}
}

func describeEvent(event worker.Event) string {
	switch event.Type {
	case "task":
		// These are many, and change nothing. A debug task shows with its message.
		if event.Action != "set_fact" && event.Action != "debug" {
			return "TASK [" + event.Task + "]"
		}
	case "changed":
		return "  changed: [" + event.Host + "]"
	case "debug":
		return "DEBUG [" + event.Task + "] " + event.Message
	case "failed", "ignored":
		return "  " + event.Type + ": [" + event.Host + "] " + describeTask(event) + ": " + event.Message
	}
	return ""
}

func (l *taskLog) end(output string) {
	if l.whole {
		l.print(output)
	}
}

// print makes one write, so that lines of different runs do not mix.
func (l *taskLog) print(text string) {
	if text = strings.TrimRight(text, "\n"); text != "" {
		_, _ = io.WriteString(l.out, l.prefix+strings.ReplaceAll(l.mask(text), "\n", "\n"+l.prefix)+"\n")
	}
}
