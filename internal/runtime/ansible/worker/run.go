package worker

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"syscall"
	"time"
)

const (
	// A longer line of output is cut here. The callback keeps events shorter.
	maxLine = 256 << 10
	// How long a cancelled run's processes get to disappear.
	killPatience = 10 * time.Second
)

// ErrDied means that a run's processes ended without saying how.
var ErrDied = errors.New("the run's process died, as it does when the container runs out of memory")

// Request is that of settings.py.
type Request struct {
	Args        []string          `json:"args"`
	Folder      string            `json:"folder"`
	WorkingDir  string            `json:"working_dir"`
	Environment map[string]string `json:"environment"`
	RolesFolder string            `json:"roles_folder"`
	Mark        string            `json:"mark"`
}

// Event is a line of Ansible's own output, or something that the events callback tells.
type Event struct {
	// Type is empty for output, which is then in Message.
	Type                              string `json:"event"`
	Host, Task, Path, Action, Message string
	Hosts                             map[string]Counts
	Code                              int
	// Result has more of what a failed task returned.
	Result string
	// Hidden says that no_log holds for a result, or may hold for a task.
	Hidden bool
	// OthersFollow says that results of the task are still to come from other hosts.
	OthersFollow bool
}

// Counts is one host's line of the recap.
type Counts struct{ OK, Changed, Skipped, Failures, Unreachable int }

// Run returns ansible-playbook's exit status, once all that the run started has ended. Ending ctx kills it all.
func (w *Worker) Run(ctx context.Context, request Request, tell func(Event)) (code int, err error) {
	conn, err := w.connect()
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	request.Mark = "\x1e" + rand.Text()
	if err := json.NewEncoder(conn).Encode(request); err != nil {
		return 0, ErrDied
	}
	defer context.AfterFunc(ctx, func() {
		_ = conn.CloseWrite()
		_ = conn.SetReadDeadline(time.Now().Add(killPatience))
	})()
	group, tell := 0, censor(tell)
	for event := range events(bufio.NewReader(conn), []byte(request.Mark)) {
		switch event.Type {
		case "process":
			group = event.Code
		case "exit":
			return exit(ctx, event.Code)
		default:
			tell(event)
		}
	}
	// The keeper is gone too, so this is all that can be reached.
	if group > 0 {
		_ = syscall.Kill(-group, syscall.SIGKILL)
	}
	return exit(ctx, -1)
}

func exit(ctx context.Context, code int) (int, error) {
	switch {
	case code >= 0:
		return code, nil
	case ctx.Err() != nil:
		return 0, context.Cause(ctx)
	}
	return 0, ErrDied
}

func events(stream *bufio.Reader, mark []byte) func(yield func(Event) bool) {
	return func(yield func(Event) bool) {
		for {
			line, err := readLine(stream)
			output, text, marked := bytes.Cut(line, mark)
			if len(output) > 0 && !yield(Event{Message: string(output)}) {
				return
			}
			var event Event
			if marked && json.Unmarshal(text, &event) == nil && !yield(event) || err != nil {
				return
			}
		}
	}
}

func readLine(stream *bufio.Reader) (line []byte, err error) {
	for {
		part, err := stream.ReadSlice('\n')
		if len(line) < maxLine {
			line = append(line, part...)
		} else if err == nil {
			line = append(line, " [...]\n"...)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return line, err
		}
	}
}
