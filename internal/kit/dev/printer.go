package dev

import (
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
)

type printer struct {
	out     io.Writer
	verbose bool
	// failures has what was printed of each failing resource's failure, by namespace and name.
	failures map[string]sets.Set[string]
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

// A line of an Ansible run's log has its resource's kind and name, then perhaps the start of a failure, and then the text.
var taskLine = regexp.MustCompile(`^\w+ (\S+) \| (  failed: \[.*?\] )?(.*)$`)

// relay puts a line of the operator's log into plain words.
//
// The log has a failure with its task, with its pass and as the controller's error, and again at each retry. It is printed once.
func (p *printer) relay(text string) {
	var line logLine
	switch {
	case p.verbose:
		p.say("%s", text)
	case json.Unmarshal([]byte(text), &line) != nil || line.Msg == "":
		p.relayPlain(text)
	case line.Msg == "Pass":
		p.relayPass(line)
	case line.Msg == "Change":
		p.say("%s: reconciling (cause: %s)", line.subject(), line.Cause)
	case routine.MatchString(line.Msg) || line.Level == "debug":
	case line.Msg == "Reconciler error" && p.wasPrinted(line.key(), line.Error):
	default:
		parts := []string{line.subject(), line.Msg, line.Error, line.Problem}
		if line.Msg == "Reconciler error" {
			p.remember(line.key(), line.Error)
		}
		p.say("%s", strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ": "))
	}
}

func (l logLine) key() string { return strings.Trim(l.Namespace+"/"+l.Name, "/") }

func (l logLine) subject() string { return strings.TrimSpace(l.Kind + " " + l.key()) }

func (p *printer) relayPlain(text string) {
	if match := taskLine.FindStringSubmatch(text); match != nil {
		key, isFailure, rest := match[1], match[2] != "", match[3]
		if p.wasPrinted(key, rest) {
			return
		}
		if isFailure {
			p.remember(key, rest)
		}
	}
	p.say("%s", text)
}

func (p *printer) relayPass(line logLine) {
	p.say("%s: %s in %s (cause: %s)", line.subject(), line.Result, line.Duration, line.Cause)
	if line.Result != "failed" {
		delete(p.failures, line.key())
	}
	for _, change := range line.Changes {
		if !p.wasPrinted(line.key(), change) {
			p.say("    %s", change)
		}
		if line.Result == "failed" {
			p.remember(line.key(), change)
		}
	}
}

func (p *printer) remember(key, failure string) {
	if p.failures == nil {
		p.failures = map[string]sets.Set[string]{}
	}
	if p.failures[key] == nil {
		p.failures[key] = sets.New[string]()
	}
	for line := range strings.Lines(failure) {
		p.failures[key].Insert(opening(line))
	}
}

func (p *printer) wasPrinted(key, failure string) bool { return p.failures[key].Has(opening(failure)) }

// opening is enough to know a message by. A pass has the middle of a long one cut out.
func opening(text string) string {
	first, _, _ := strings.Cut(text, "\n")
	return fmt.Sprintf("%.900s", strings.TrimSpace(first))
}
