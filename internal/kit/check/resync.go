package check

import (
	"cmp"
	"context"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/opwright/opwright/internal/kit/sandbox"
)

const (
	// A longer period is not waited for.
	maxPeriod = 20 * time.Second
	// The runtimes take no shorter period from a resource.
	shortPeriod = time.Second
)

var (
	periodSetting = regexp.MustCompile(`(?i)(?:reconcile|sync)[-_](?:period|interval)[= ]+["']?(\d[\w.]*)`)
	periodField   = regexp.MustCompile(`(?m)^[^/\n]*\bSyncPeriod(?::| =) *(?:&|new\(|ptr\.To\()?(\w+).*`)
	goDuration    = regexp.MustCompile(`(?:(\d+) ?\* ?)?time\.(Millisecond|Second|Minute|Hour)(?: ?\* ?(\d+))?`)
)

// periodInGo reads the manager's SyncPeriod, where it is a literal or a variable that is given one.
func periodInGo(source string) time.Duration {
	field := periodField.FindStringSubmatch(source)
	if field == nil {
		return 0
	}
	mentions := regexp.MustCompile(`\b`+field[1]+`\b.*`).FindAllString(source, -1)
	for _, line := range append(field[:1:1], mentions...) {
		if match := goDuration.FindStringSubmatch(line); match != nil {
			period, _ := time.ParseDuration(cmp.Or(match[1], match[3], "1") + map[string]string{"Millisecond": "ms", "Second": "s", "Minute": "m", "Hour": "h"}[match[2]])
			return period
		}
	}
	return 0
}

// period finds the one that is configured, and says where.
func (t *trial) period() (time.Duration, string) {
	if t.Period > 0 {
		return t.Period, "--period"
	} else if t.script.Period.Duration > 0 {
		return t.script.Period.Duration, ScriptFile
	}
	if entries := t.Entries(); len(entries) > 0 && entries[0].Period > 0 {
		return entries[0].Period, filepath.Base(t.WatchesFile)
	}
	settings := strings.Join(t.Args, " ")
	for _, name := range slices.Sorted(maps.Keys(t.Variables)) {
		settings += " " + name + "=" + t.Variables[name]
	}
	if match := periodSetting.FindStringSubmatch(settings); match != nil {
		period, _ := time.ParseDuration(match[1])
		return period, "its arguments"
	}
	for _, path := range []string{"main.go", filepath.Join("cmd", "main.go")} {
		source, _ := os.ReadFile(path)
		if period := periodInGo(string(source)); period > 0 {
			return period, path
		}
	}
	return 0, ""
}

func (t *trial) resyncs(ctx context.Context) Result {
	period, source := t.period()
	if t.restless {
		return notJudged("the operator never rests, so no pass can be put down to its period")
	}
	if entries := t.Entries(); len(entries) > 0 && (period == 0 || period > maxPeriod) {
		// Both runtimes take a resource's own period from an annotation, as Operator SDK's do.
		runtime := "ansible"
		if entries[0].Settings.Chart != "" {
			runtime = "helm"
		}
		annotate := func(value any) {
			for _, ref := range t.resources {
				_ = t.patch(ctx, ref, []string{"metadata", "annotations", runtime + ".sdk.operatorframework.io/reconcile-period"}, value)
			}
		}
		annotate(shortPeriod.String())
		defer func() { annotate(nil); t.recover(ctx) }()
		period, source = shortPeriod, "an annotation"
	}
	if period == 0 {
		return notJudged("no period is known: if the operator has one, make it short and give it as --period")
	} else if period > maxPeriod {
		return notJudged("its period of %s, from %s, is too long to wait for: configure one of at most %s", period, source, maxPeriod)
	}
	return t.awaitPeriod(ctx, period, source)
}

// awaitPeriod wants two passes, since one may be the answer to the annotation.
func (t *trial) awaitPeriod(ctx context.Context, period time.Duration, source string) Result {
	began, limit := time.Now(), 3*period+t.patience/2
	before, counted := t.running.activity(ctx)
	var mark time.Time
	var logged int
	fired := t.within(ctx, limit+t.pause, func() bool {
		if counted {
			now, _ := t.running.activity(ctx)
			return int(now.passes-before.passes) >= 2*len(t.resources)
		}
		if mark.IsZero() && time.Since(began) > period/2 {
			mark, logged = time.Now(), len(t.running.Output())
		}
		return !mark.IsZero() && time.Since(mark) > period && t.passShows(mark, logged)
	})
	if changes := t.effects(began); len(changes) > 0 {
		t.set(Rests, failed("each periodic pass writes, though nothing was edited:\n%s", summarize(changes, false)))
	}
	switch {
	case fired:
		return passed("a period of %s, from %s, fires", period, source)
	case !counted && !t.startUpShows:
		return notJudged("an idle pass leaves no trace: let the operator serve its metrics over plain HTTP")
	}
	return failed("a period of %s, from %s, has not fired in %s. A filter such as GenerationChangedPredicate drops resyncs", period, source, limit.Round(time.Second))
}

// passShows looks for a request about one object, or a log line about a resource.
func (t *trial) passShows(since time.Time, logged int) bool {
	return slices.ContainsFunc(t.requests(since), func(r sandbox.Request) bool { return r.Name != "" && r.Verb != "watch" && r.Resource != "events" }) ||
		strings.Contains(t.running.Output()[logged:], `"`+t.resources[0].Name+`"`)
}
