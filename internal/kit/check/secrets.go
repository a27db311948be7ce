package check

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/redact"
)

// A shorter value would be found by chance.
const shortestSecret = 6

// secretValues maps every value that a Secret has had to where it was.
func (t *trial) secretValues() map[string]string {
	values, names := map[string]string{}, map[string]bool{}
	for _, c := range t.observer.since(time.Time{}) {
		if c.after == nil {
			continue
		}
		names[c.after.GetName()] = true
		if !kube.IsSecret(c.after) || kube.IsHelmRecord(c.after) {
			continue
		}
		data, _ := c.after.Object["data"].(map[string]any)
		for key, encoded := range data {
			plain, _ := base64.StdEncoding.DecodeString(fmt.Sprint(encoded))
			switch value := strings.TrimSpace(string(plain)); {
			case !redact.IsSecret(key, value):
				names[value] = true
			case len(value) >= shortestSecret && !strings.HasSuffix(key, ".crt"):
				values[value] = fmt.Sprintf("the key %s of %s", key, c.ref())
			}
		}
	}
	// Where a password is also the name of an object or a user, a message that has it may mean that one.
	maps.DeleteFunc(values, func(value, _ string) bool { return names[value] })
	return values
}

func (t *trial) mask() func(string) string {
	return redact.Secrets(slices.Collect(maps.Keys(t.secretValues()))).Masker()
}

func (t *trial) keepsSecrets() Result {
	values := t.secretValues()
	if len(values) == 0 {
		return notJudged("there was no Secret")
	}
	places := map[string]*strings.Builder{"the operator's log": {}}
	places["the operator's log"].WriteString(t.earlierLogs)
	for _, c := range t.observer.since(t.applied) {
		place, shown := "the status of "+c.ref().String(), any(nil)
		if c.after != nil && c.after.GetKind() == "Event" {
			place, shown = "an event", c.after.Object
		} else if c.after != nil {
			shown = c.after.Object["status"]
		}
		if places[place] == nil {
			places[place] = &strings.Builder{}
		}
		encoder := json.NewEncoder(places[place])
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(shown)
	}
	var leaks []string
	anyValue := redact.NewFilter(slices.Collect(maps.Keys(values))...)
	for place, text := range places {
		if !anyValue.Finds(text.String()) {
			continue
		}
		for value, origin := range values {
			if redact.NewFilter(value).Finds(text.String()) {
				leaks = append(leaks, origin+" shows in "+place)
			}
		}
	}
	if len(leaks) > 0 {
		return failed("%s", strings.Join(slices.Compact(slices.Sorted(slices.Values(leaks))), "\n"))
	}
	return passed("none of %d values shows in a status, an event or the log", len(values))
}
