package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/opwright/opwright/internal/kit/sandbox"
)

func ansibleStory(s *stage) []scene {
	secret, published := sample("v1", "Secret"), sample("v1", "ConfigMap")
	return []scene{
		{"Create a Secret that the operator watches", inOrder(
			func() error { return s.create("sample.yaml") },
			func() error { return s.awaitData(published, "user", "reader") },
			s.expectRuns(1),
		)},
		{"Edit the Secret, a kind that has no generation", inOrder(
			func() error { return s.patch(secret, `{"stringData":{"user":"writer"}}`) },
			func() error { return s.awaitData(published, "user", "writer") },
			s.expectRuns(2),
		)},
		{"Edit the ConfigMap behind the operator's back", inOrder(
			func() error { return s.patch(published, `{"data":{"user":"tampered"}}`) },
			func() error { return s.awaitData(published, "user", "writer") },
			s.expectRuns(3),
		)},
		{"Idle: annotate the ConfigMap as another controller would, and wait", inOrder(
			func() error { return s.patch(published, `{"metadata":{"annotations":{"example.com/seen":"1"}}}`) },
			func() error { return s.expectNoRequests(3 * time.Second) },
			s.expectRuns(3),
		)},
		{"Delete the Secret", inOrder(
			func() error { return s.delete(secret) },
			func() error { return s.awaitGone(secret, published) },
		)},
	}
}

// expectRuns reads the operator's log, and repeats what it says of the last run.
func (s *stage) expectRuns(want int) func() error {
	type pass struct{ Msg, Cause, Duration string }
	return func() error {
		var runs []pass
		err := sandbox.Until(s.ctx, time.Minute, func() (bool, error) {
			runs = nil
			for line := range strings.Lines(s.operator.Output()) {
				if entry := (pass{}); json.Unmarshal([]byte(line), &entry) == nil && entry.Msg == "Pass" {
					runs = append(runs, entry)
				}
			}
			return len(runs) >= want, nil
		})
		if err != nil || len(runs) != want {
			return fmt.Errorf("the role has run %d times, expected %d", len(runs), want)
		}
		say("Runs so far: %d. The last took %s, and its cause was: %s.", len(runs), runs[want-1].Duration, runs[want-1].Cause)
		return nil
	}
}
