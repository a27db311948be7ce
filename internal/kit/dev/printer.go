package dev

import (
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"
)

type printer struct {
	out     io.Writer
	verbose bool
}

func (p *printer) say(format string, args ...any) {
	_, _ = fmt.Fprintf(p.out, "%s  %s\n", time.Now().Format(time.TimeOnly), fmt.Sprintf(format, args...))
}

// The lines with which any controller-runtime program starts and stops.
var routine = regexp.MustCompile(`(?i)^(starting|serving|stopping|shutting down|wait completed|all workers|reconciling$|reconcile successful|ansible is ready)`)

type logLine struct {
	Level, Msg, Kind, Namespace, Name       string
	Cause, Result, Duration, Error, Problem string
	Changes                                 []string
}

// relay puts a line of the operator's log into plain words.
func (p *printer) relay(text string) {
	var line logLine
	if p.verbose || json.Unmarshal([]byte(text), &line) != nil || line.Msg == "" {
		p.say("%s", text)
		return
	}
	subject := strings.TrimSpace(line.Kind + " " + strings.Trim(line.Namespace+"/"+line.Name, "/"))
	switch {
	case line.Msg == "Pass":
		p.say("%s: %s in %s (cause: %s)", subject, line.Result, line.Duration, line.Cause)
		for _, change := range line.Changes {
			p.say("    %s", change)
		}
	case line.Msg == "Change":
		p.say("%s: reconciling (cause: %s)", subject, line.Cause)
	case routine.MatchString(line.Msg) || line.Level == "debug":
	default:
		parts := slices.DeleteFunc([]string{subject, line.Msg, line.Error, line.Problem}, func(part string) bool { return part == "" })
		p.say("%s", strings.Join(parts, ": "))
	}
}
