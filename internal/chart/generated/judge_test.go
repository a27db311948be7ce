package generated_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

var (
	caseCount = flag.Int("cases", 20, "how many charts the model judges")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first of them")
)

// scenario is a chart and what happens to its release.
type scenario struct {
	Credentials []credential
	Steps       []step
}

// step is one upgrade.
type step struct {
	Edits []edit
	// Takeover is "adoption" if the memory is lost first, and "helm test" if the deployed output comes beside it.
	Takeover string
}

func newScenario(seed uint64) scenario {
	r := rand.New(rand.NewPCG(seed, seed))
	var s scenario
	for id := range 1 + r.IntN(4) {
		s.Credentials = append(s.Credentials, newCredential(r, id))
	}
	for range 6 {
		next := step{Takeover: pick(r, []string{"", "", "", "", "", "", "adoption", "helm test"})}
		for range r.IntN(3) {
			next.Edits = append(next.Edits, edit{pick(r, valueEdits), r.Uint64()})
		}
		if r.IntN(3) == 0 {
			next.Edits = append(next.Edits, edit{pick(r, chartEdits), r.Uint64()})
		}
		s.Steps = append(s.Steps, next)
	}
	return s
}

// verdict is what the model makes of a scenario. Fault is empty if all is well.
type verdict struct {
	fault, detail             string
	upgrades, doubts, checked int
}

// known is what the model remembers of an owner.
type known struct {
	sighting
	chartVersion int
}

type judge struct {
	world   *world
	release *release
	verdict verdict

	chartVersion int
	wasAdopted   bool
	known        map[owner]known
	// everOwned has the owner of each value that was ever seen.
	everOwned map[string]owner
}

func play(t *testing.T, s scenario) verdict {
	w := &world{
		credentials: slices.Clone(s.Credentials), users: []string{"admin", "bob"}, teams: []string{"red", "green"},
		aliases: map[string]bool{"blog": true, "shop": false}, replicas: 2,
	}
	j := &judge{world: w, release: newRelease(t, w.files()), known: map[owner]known{}, everOwned: map[string]owner{}}
	j.upgrade(step{})
	for _, next := range s.Steps {
		if j.verdict.fault != "" || j.verdict.doubts > 0 {
			break
		}
		j.upgrade(next)
	}
	return j.verdict
}

func (j *judge) fail(fault, format string, args ...any) {
	if j.verdict.fault == "" {
		j.verdict.fault, j.verdict.detail = fault, fmt.Sprintf(format, args...)
	}
}

func (j *judge) upgrade(s step) {
	if s.Takeover == "adoption" {
		j.release.forget()
		// The output cannot show dormant values.
		shown := j.world.observe(j.release.fields())
		maps.DeleteFunc(j.known, func(o owner, _ known) bool { return shown[o].value == "" })
		// The runtime takes a release over first, and upgrades it then.
		j.revise(true, false)
	}
	changesContent := false
	for _, e := range s.Edits {
		j.world.apply(e)
		changesContent = changesContent || e.Kind != "nothing" && e.Kind != "edit role" && e.Kind != "rename files"
		if slices.Contains(chartEdits, e.Kind) {
			j.chartVersion++
			j.release.load(j.world.files())
		}
	}
	j.revise(s.Takeover == "helm test", j.release.last != nil && !changesContent && s.Takeover == "")
}

// revise makes a revision and judges it. If the Secrets have no reason to change, nor has their checksum.
func (j *judge) revise(withPrior, sameSecrets bool) {
	var before map[string]string
	if sameSecrets {
		before = j.release.fields()
	}
	var err error
	if withPrior {
		err = j.release.adopt(j.world.values())
	} else {
		err = j.release.try(j.world.values(), nil)
	}
	j.verdict.upgrades++
	switch {
	case isDoubt(err):
		j.verdict.doubts++
		j.verdict.detail = err.Error()
		return
	case err != nil:
		j.fail("error", "%v", err)
		return
	}
	fields := j.release.fields()
	for o, s := range j.world.observe(fields) {
		j.check(o, s)
	}
	if sameSecrets && fields["c@roll"] == before["c@roll"] {
		j.fail("stale", "the annotation that forces a rollout was kept")
	}
	// The checksum of an adopted release is of values that were never shown, so it changes once.
	if sameSecrets && !j.wasAdopted && fields["c@checksum"] != before["c@checksum"] {
		j.fail("rolls", "the checksum changed although the Secrets did not")
	}
	j.wasAdopted = withPrior
}

func (j *judge) check(o owner, s sighting) {
	earlier, wasSeen := j.known[o]
	// When both its field and its call are new, nothing connects a value with what it was. Nor does a mere number.
	// Such a value must still not move.
	isTraceable := wasSeen && (earlier.field == s.field || earlier.chartVersion == j.chartVersion && !s.counted)
	if s.value == "" {
		j.fail("error", "%v has no value in %s", o, s.field)
	}
	if !s.copyAgrees {
		j.fail("splits", "the two fields of %v disagree", o)
	}
	for part := range strings.SplitSeq(strings.ToLower(s.value), ".") {
		if other, taken := j.everOwned[part]; taken && other != o {
			j.fail("moves", "%v has the value of %v", o, other)
		}
		j.everOwned[part] = o
	}
	if isTraceable {
		j.verdict.checked++
		if earlier.value != s.value {
			j.fail("changes", "%v had %s and has %s", o, earlier.value, s.value)
		}
	}
	j.known[o] = known{s, j.chartVersion}
}

// smaller returns the scenarios that have one thing less.
func (s scenario) smaller() (all []scenario) {
	for i := range s.Steps {
		all = append(all, scenario{s.Credentials, slices.Delete(slices.Clone(s.Steps), i, i+1)})
	}
	for i := range s.Credentials {
		all = append(all, scenario{slices.Delete(slices.Clone(s.Credentials), i, i+1), s.Steps})
	}
	for i, old := range s.Steps {
		simpler := []step{{Edits: old.Edits}}
		for n := range old.Edits {
			simpler = append(simpler, step{slices.Delete(slices.Clone(old.Edits), n, n+1), old.Takeover})
		}
		for _, next := range simpler {
			if len(next.Edits) < len(old.Edits) || next.Takeover != old.Takeover {
				all = append(all, scenario{s.Credentials, slices.Replace(slices.Clone(s.Steps), i, i+1, next)})
			}
		}
	}
	for i, old := range s.Credentials {
		simpler := slices.Repeat([]credential{old}, 5)
		simpler[0].Transform, simpler[1].Via, simpler[2].Copy = "", "inline", ""
		simpler[3].TwoParts, simpler[4].InSubchart = false, false
		for _, next := range simpler {
			if next != old {
				all = append(all, scenario{slices.Replace(slices.Clone(s.Credentials), i, i+1, next), s.Steps})
			}
		}
	}
	return all
}

// shrink returns a scenario with the same fault, from which nothing more can be taken.
func shrink(t *testing.T, s scenario, v verdict) (scenario, verdict) {
	for _, candidate := range s.smaller() {
		if found := play(t, candidate); found.fault == v.fault {
			return shrink(t, candidate, found)
		}
	}
	return s, v
}

func TestCredentialsNeverChangeMoveOrSplit(t *testing.T) {
	var total verdict
	for seed := *firstSeed; seed < *firstSeed+uint64(*caseCount); seed++ {
		v := play(t, newScenario(seed))
		if v.fault != "" {
			small, v := shrink(t, newScenario(seed), v)
			t.Fatalf("-seed %d -cases 1: %s: %s\n%+v", seed, v.fault, v.detail, small)
		}
		if v.doubts > 0 {
			t.Logf("-seed %d: %s", seed, v.detail)
		}
		total.upgrades, total.doubts, total.checked = total.upgrades+v.upgrades, total.doubts+v.doubts, total.checked+v.checked
	}
	t.Logf("%d revisions, %d values compared with earlier ones, %d doubts", total.upgrades, total.checked, total.doubts)
	// Each owner in the model has a name, so hardly any doubt is a true one.
	if total.doubts > total.upgrades/1000 {
		t.Errorf("%d of %d revisions were in doubt", total.doubts, total.upgrades)
	}
}

// The judge found this one: an adopted digest in upper case, with a copy in another field.
func TestAnAdoptedDigestInUpperCaseDoesNotSplit(t *testing.T) {
	if v := play(t, newScenario(5247)); v.fault != "" {
		t.Errorf("%s: %s", v.fault, v.detail)
	}
}
