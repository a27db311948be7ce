package dev

import (
	"strings"
	"testing"

	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/status"
)

func TestAFailureIsPrintedOnceUntilItsResourceRecovers(t *testing.T) {
	const (
		task = `Web shop/a | TASK [Wait]
Web shop/a |   failed: [localhost] task "Wait" at main.yml:2: never came
Web shop/a | second line
`
		message = "task \"Wait\" at main.yml:2: never came\nsecond line"
		failure = `"task \"Wait\" at main.yml:2: never came\nsecond line"`
		pass    = `{"msg":"Pass","kind":"Web","namespace":"shop","name":"a","result":`
		failed  = pass + `"failed","changes":[` + failure + "]}\n"
		logged  = `{"msg":"Reconciler error","namespace":"shop","name":"a","error":` + failure + "}\n"
		retried = pass + `"failed"}` + "\n"
		healed  = pass + `"changed"}` + "\n"
	)
	for name, c := range map[string]struct {
		log  string
		want int
	}{
		"a task, and its retry":             {task + failed + logged + task + retried + logged, 1},
		"a chart, which has no tasks":       {failed + logged + retried + logged, 1},
		"a Go operator, which has no pass":  {logged, 1},
		"the same failure after a recovery": {task + failed + healed + task + failed, 2},
		"another resource":                  {task + strings.ReplaceAll(task, "shop/a", "shop/b"), 2},
	} {
		var out strings.Builder
		p := &printer{out: &out}
		for line := range strings.Lines(c.log) {
			p.relay(strings.TrimSpace(line))
		}
		p.sayReadiness(kube.Ref{Kind: "Web", Namespace: "shop", Name: "a"}, status.False("Ready", "Failed", message))
		if text := out.String(); strings.Count(text, "never came") != c.want || strings.Count(text, "second line") != c.want {
			t.Errorf("%s: want the failure %d times:\n%s", name, c.want, text)
		}
	}
}
