package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/opwright/opwright/internal/kit/sandbox"
)

// A Go project's first build compiles Kubernetes' client.
const buildPatience = 10 * time.Minute

// author is someone at a shell, with opwright and Ansible on the path.
type author struct {
	*testing.T
	dir, temp string
}

func newAuthor(t *testing.T) *author {
	a := &author{T: t, dir: filepath.Join(t.TempDir(), "shop")}
	// Socket paths are short, so this cannot be named after the test.
	temp, err := os.MkdirTemp("", "")
	if err != nil || os.Mkdir(a.dir, 0o755) != nil {
		t.Fatal("no folder to work in: ", err)
	}
	a.temp = temp
	t.Cleanup(func() { os.RemoveAll(temp) })
	return a
}

func (a *author) shell(script string) *exec.Cmd {
	cmd := exec.Command("bash", "-euc", script)
	path := []string{program(""), filepath.Join(root, ".tools/ansible-2.20/bin"), filepath.Join(root, ".tools"), os.Getenv("PATH")}
	cmd.Dir, cmd.Env = a.dir, append(os.Environ(), "PATH="+strings.Join(path, ":"), "TMPDIR="+a.temp, "KUBECONFIG=/nowhere", "MAKEFLAGS=")
	return cmd
}

// run returns a script's output, and follows it to the folder that it ends in.
func (a *author) run(script string) string {
	a.Helper()
	output, err := a.shell(script + "\n[ $? = 0 ]; echo; pwd").CombinedOutput()
	if err != nil {
		a.Fatalf("%s: %v\n%s", script, err, output)
	}
	text := strings.TrimSpace(string(output))
	last := strings.LastIndexByte(text, '\n') + 1
	a.dir = text[last:]
	return strings.TrimSpace(text[:last])
}

func (a *author) sees(script string, parts ...string) {
	a.Helper()
	output := a.run(script)
	for _, part := range parts {
		if !strings.Contains(output, part) {
			a.Errorf("%s does not show %q:\n%s", script, part, output)
		}
	}
}

// isRefused checks that a command fails for a cause, and changes no file.
func (a *author) isRefused(command, cause string) {
	a.Helper()
	const listing = "find . -type f -exec cksum {} + | sort"
	before := a.run(listing)
	if output, err := a.shell(command).CombinedOutput(); err == nil || !strings.Contains(string(output), cause) {
		a.Errorf("%s is not refused for %q: %v\n%s", command, cause, err, output)
	}
	if after := a.run(listing); after != before {
		a.Errorf("%s has changed files:\n%s", command, after)
	}
}

// devRun is a running `opwright dev`.
type devRun struct {
	*author
	*sandbox.Process
	read int
}

func (a *author) dev(command string) *devRun {
	process, err := sandbox.Run(a.shell("exec "+command), a.TempDir())
	if err != nil {
		a.Fatal(err)
	}
	a.Cleanup(func() { _ = process.Stop() })
	return &devRun{author: a, Process: process}
}

// shows waits for output that follows what was last waited for. An ellipsis stands for any text.
func (d *devRun) shows(line string) {
	d.Helper()
	pattern := regexp.MustCompile(strings.ReplaceAll(regexp.QuoteMeta(line), "…", ".*"))
	wait := patience
	if _, err := os.Stat(filepath.Join(d.dir, "go.mod")); err == nil {
		wait = buildPatience
	}
	var at []int
	_ = sandbox.Until(d.Context(), wait, func() (bool, error) {
		at = pattern.FindStringIndex(d.Output()[d.read:])
		select {
		case <-d.Exited():
			return true, nil
		default:
			return at != nil, nil
		}
	})
	if at == nil {
		d.Fatalf("dev does not show %q:\n%s", line, d.Output())
	}
	d.read += at[1]
}

func (d *devRun) stop() {
	d.Helper()
	if err := d.Stop(); err != nil || strings.Contains(d.Output(), "forbidden") {
		d.Errorf("dev ended with %v, or lacked a permission:\n%s", err, d.Output())
	}
	if left, _ := os.ReadDir(d.temp); len(left) > 0 {
		d.Errorf("dev has left %v behind", left)
	}
}
