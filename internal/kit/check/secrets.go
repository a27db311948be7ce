package check

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/redact"
)

// A shorter value would be found by chance.
const shortestSecret = 6

// Secrets often hold these beside their credentials.
var publicKey = regexp.MustCompile(`(?i)(user(name)?|host(name)?|port|database|dbname|type|provider|namespace|\.crt)$`)

// secretValues maps every value that a Secret has had to where it was.
func (t *trial) secretValues() map[string]string {
	values, names := map[string]string{}, map[string]bool{}
	for _, c := range t.observer.since(time.Time{}) {
		if c.after == nil {
			continue
		}
		names[c.after.GetName()] = true
		data, _ := c.after.Object["data"].(map[string]any)
		for key, encoded := range data {
			plain, _ := base64.StdEncoding.DecodeString(fmt.Sprint(encoded))
			if value := strings.TrimSpace(string(plain)); kube.IsSecret(c.after) && !kube.IsHelmRecord(c.after) && len(value) >= shortestSecret && !publicKey.MatchString(key) {
				values[value] = fmt.Sprintf("the key %s of %s", key, c.ref())
			}
		}
	}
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
	for value, origin := range values {
		quoted := strconv.Quote(value)
		for place, text := range places {
			if slices.ContainsFunc([]string{value, quoted[1 : len(quoted)-1], base64.StdEncoding.EncodeToString([]byte(value))}, func(form string) bool {
				return strings.Contains(text.String(), form)
			}) {
				leaks = append(leaks, origin+" shows in "+place)
			}
		}
	}
	if len(leaks) > 0 {
		return failed("%s", strings.Join(slices.Compact(slices.Sorted(slices.Values(leaks))), "\n"))
	}
	return passed("none of %d values shows in a status, an event or the log", len(values))
}
