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
	// whole prints Ansible's own output at any level.
	whole bool
	mask  func(string) string
}

func (l *taskLog) add(event worker.Event) {
	if line := describeEvent(event); line != "" && l.level != logNothing {
		l.print(l.mask(line))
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

// end prints Ansible's own output, which is masked already. A task's result may have a password that only a later task puts
// into a Secret. Printed line by line, that result would be in the log before the password is known to be one.
func (l *taskLog) end(output string) {
	if l.whole || l.level == logEverything {
		l.print(output)
	}
}

// print makes one write, so that lines of different runs do not mix.
func (l *taskLog) print(text string) {
	if text = strings.TrimRight(text, "\n"); text != "" {
		_, _ = io.WriteString(l.out, l.prefix+strings.ReplaceAll(text, "\n", "\n"+l.prefix)+"\n")
	}
}
