package check

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/opwright/opwright/internal/kit/junit"
	"github.com/opwright/opwright/internal/kit/paint"
)

// The properties.
const (
	Converges   = "Converges"
	Rests       = "Rests"
	Notices     = "Notices"
	Resyncs     = "Resyncs"
	Repairs     = "Repairs"
	Restarts    = "Restarts"
	CleansUp    = "Cleans up"
	Permissions = "Has its permissions"
	KeepsSecret = "Keeps secrets"
	Confines    = "Confines"
)

var properties = []string{Converges, Rests, Notices, Resyncs, Repairs, Restarts, CleansUp, Permissions, KeepsSecret, Confines}

// The verdicts.
const (
	Passed    = "passed"
	Failed    = "failed"
	NotJudged = "not judged"
)

// Result is one property's, or one step's.
type Result struct {
	Property string `json:"property"`
	Verdict  string `json:"verdict"`
	Detail   string `json:"detail"`
	// Advice does not count against the operator.
	Advice string `json:"advice,omitempty"`
}

func passed(format string, args ...any) Result {
	return Result{Verdict: Passed, Detail: fmt.Sprintf(format, args...)}
}

func failed(format string, args ...any) Result {
	return Result{Verdict: Failed, Detail: fmt.Sprintf(format, args...)}
}

func notJudged(format string, args ...any) Result {
	return Result{Verdict: NotJudged, Detail: fmt.Sprintf(format, args...)}
}

// Report has every property, and then the steps.
type Report struct {
	Passed  bool     `json:"passed"`
	Seconds float64  `json:"seconds"`
	Results []Result `json:"results"`
}

func newReport() *Report {
	r := &Report{}
	for _, property := range properties {
		r.Results = append(r.Results, Result{Property: property})
	}
	return r
}

// set keeps a failure, whatever is found later.
func (r *Report) set(property string, result Result) {
	result.Property = property
	if i := slices.IndexFunc(r.Results, func(other Result) bool { return other.Property == property }); i < 0 {
		r.Results = append(r.Results, result)
	} else if r.Results[i].Verdict != Failed {
		r.Results[i] = result
	}
}

func (r *Report) count(verdict string) (n int) {
	for _, result := range r.Results {
		if result.Verdict == verdict {
			n++
		}
	}
	return n
}

// close gives the reason for whatever was not reached.
func (r *Report) close(reason string, took time.Duration, mask func(string) string) {
	for i := range r.Results {
		result := &r.Results[i]
		if result.Verdict == "" {
			result.Verdict, result.Detail = NotJudged, reason
		}
		result.Detail = mask(result.Detail)
	}
	r.Passed, r.Seconds = r.count(Failed) == 0, took.Round(100*time.Millisecond).Seconds()
}

// WriteTable is for people.
func (r *Report) WriteTable(out io.Writer) error {
	width := len(slices.MaxFunc(r.Results, func(a, b Result) int { return len(a.Property) - len(b.Property) }).Property)
	colours, brush := map[string]paint.Colour{Passed: paint.Green, Failed: paint.Red, NotJudged: paint.Yellow}, paint.For(out)
	var text strings.Builder
	for _, result := range r.Results {
		detail := result.Detail
		if result.Advice != "" {
			detail += "\nAdvice: " + result.Advice
		}
		verdict := fmt.Sprintf("%-*s", len(NotJudged), result.Verdict)
		fmt.Fprintf(&text, "%-*s  %s  %s\n", width, result.Property, brush(colours[result.Verdict], verdict),
			strings.ReplaceAll(detail, "\n", "\n"+strings.Repeat(" ", width+len(verdict)+4)))
	}
	_, err := fmt.Fprintf(out, "%s\n%d passed, %d failed, %d not judged, in %g s\n", &text, r.count(Passed), r.count(Failed), r.count(NotJudged), r.Seconds)
	return err
}

// WriteJUnit shows what was not judged as skipped.
func (r *Report) WriteJUnit(out io.Writer) error {
	suite := junit.Suite{Name: "opwright check", Seconds: r.Seconds}
	for _, result := range r.Results {
		summary, _, _ := strings.Cut(result.Detail, "\n")
		c, note := junit.Case{Name: result.Property, Class: suite.Name, Output: result.Advice}, &junit.Note{Message: summary, Text: result.Detail}
		switch result.Verdict {
		case Failed:
			c.Failure = note
		case NotJudged:
			c.Skipped = note
		}
		suite.Cases = append(suite.Cases, c)
	}
	return junit.Write(out, suite.Name, []junit.Suite{suite})
}
