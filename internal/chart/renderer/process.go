package renderer

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/prometheus/procfs"
)

// process is one renderer, as the operator sees it.
type process struct {
	cmd    *exec.Cmd
	input  io.WriteCloser
	output *cbor.Decoder
	// lastWords gets the line with which the Go runtime ended the process, or an empty one.
	lastWords chan string

	// The pool's lock guards these.
	memory int64
	busy   bool
	expiry *time.Timer
}

// start runs the operator's own program as a renderer.
func start(memory int64) (*process, error) {
	program, err := os.Executable()
	if runtime.GOOS == "linux" {
		// This stays the running program even if its file is replaced.
		program, err = "/proc/self/exe", nil
	}
	if err != nil {
		return nil, err
	}
	cmd := &exec.Cmd{
		Path: program, Args: []string{os.Args[0], commandName, strconv.FormatInt(memory, 10)}, Dir: "/",
		// Nothing of the operator's environment is passed on but its time zone, which templates show.
		Env: []string{"GOMAXPROCS=1", "GOTRACEBACK=none", fmt.Sprint("GOMEMLIMIT=", memory/2)},
		// Ctrl-C is for the operator, which then ends its renderers.
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true},
	}
	if zone, isSet := os.LookupEnv("TZ"); isSet {
		cmd.Env = append(cmd.Env, "TZ="+zone)
	}
	input, inputErr := cmd.StdinPipe()
	output, outputErr := cmd.StdoutPipe()
	stderr, stderrErr := cmd.StderrPipe()
	if err := errors.Join(inputErr, outputErr, stderrErr); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &process{cmd: cmd, input: input, output: decoding.NewDecoder(output), lastWords: make(chan string, 1)}
	go func() {
		p.lastWords <- fatalLine(stderr)
		_ = cmd.Wait()
	}()
	return p, nil
}

// fatalLine reads to the end. All other lines are dropped, since Helm's libraries print values in their warnings.
func fatalLine(stderr io.Reader) (fatal string) {
	for lines := bufio.NewScanner(stderr); fatal == "" && lines.Scan(); {
		if line := lines.Text(); strings.HasPrefix(line, "fatal error: ") || strings.HasPrefix(line, "Error: ") {
			fatal = line
		}
	}
	_, _ = io.Copy(io.Discard, stderr)
	return fatal
}

func (p *process) kill() { _ = p.cmd.Process.Kill() }

// converse gives the process a job, and answers its questions until it ends the job. An error means that the process is lost.
func (p *process) converse(j *job, reply func(*message) answer) (*message, error) {
	var next any = j
	for {
		if err := send(p.input, next); err != nil {
			return nil, err
		}
		m := &message{}
		if err := p.output.Decode(m); err != nil {
			return nil, err
		}
		if m.Result != nil || m.Error != "" {
			return m, nil
		}
		next = reply(m)
	}
}

// usage is what a process has taken. It is zero where there is no /proc.
type usage struct {
	cpu time.Duration
	// memory leaves out the program's own pages, which all these processes share.
	memory int64
}

func usageOf(pid int) (u usage) {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return u
	}
	if stat, err := proc.Stat(); err == nil {
		u.cpu = time.Duration(stat.CPUTime() * float64(time.Second))
	}
	if pages, err := proc.Statm(); err == nil {
		u.memory = int64(pages.Resident-pages.Shared) * int64(os.Getpagesize())
	}
	return u
}

func (p *process) usage() usage { return usageOf(p.cmd.Process.Pid) }
