package generated_test

import (
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/opwright/opwright/internal/chart/generated"
	"github.com/opwright/opwright/internal/chart/manifest"
)

func format1Chart(t *testing.T) files {
	source, dir := files{}, os.DirFS("testdata/format1/chart")
	err := fs.WalkDir(dir, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := fs.ReadFile(dir, path)
		source[path] = string(text)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return source
}

// openFormat1 returns a release as the code of format 1 left it.
func openFormat1(t *testing.T, name string) *release {
	r := newRelease(t, format1Chart(t))
	text, err := os.ReadFile("testdata/format1/" + name + ".json")
	r.must(err)
	var stored struct {
		Memory    generated.Memory
		Draws     generated.Draws
		Documents []*manifest.Document
	}
	r.must(json.Unmarshal(text, &stored))
	for _, document := range stored.Documents {
		r.must(document.Parse())
	}
	r.memory = stored.Memory
	r.last = &generated.Result{Output: &manifest.Output{Documents: stored.Documents}, Draws: stored.Draws}
	return r
}

func TestFormat1Replays(t *testing.T) {
	for _, name := range []string{"installed", "adopted"} {
		r := openFormat1(t, name)
		output, err := r.chart.Sites.Replay(r.renderer(nil), r.last.Draws)
		r.must(err)
		sameFields(t, r.fields(), fieldsOf(output))
	}
}

func TestFormat1IsKeptThroughUpgrades(t *testing.T) {
	r := openFormat1(t, "installed")
	before := r.fields()
	for range 2 {
		sameFields(t, before, r.apply(nil))
		equal(t, "the fields drawn anew", strings.Join(r.last.Drawn, "; "), "")
	}
	for _, e := range r.memory.Entries {
		if e.Identity == nil || e.Dormant {
			t.Errorf("an entry was not taken: %+v", e)
		}
	}
}

func TestFormat1IsKeptThroughANewChartAndNewValues(t *testing.T) {
	for _, name := range []string{"installed", "adopted"} {
		r := openFormat1(t, name)
		before := r.fields()
		source := format1Chart(t)
		edited := strings.ReplaceAll(source["templates/secret.yaml"], "randAlphaNum 16", "randAlphaNum 32")
		source["templates/moved.yaml"] = "{{ $unused := randAlphaNum 32 }}" + edited
		delete(source, "templates/secret.yaml")
		r.load(source)
		next := values{"users": []any{"guest", "bob", "admin"}, "tenants": []any{"east", "south", "north"}, "host": "two"}
		for range 2 {
			after := r.apply(next)
			equal(t, "the URL", after["s/url"], "postgres://app:"+before["s/password"]+"@two/app")
			hasEachRecord(t, before["s/users.json"], after["s/users.json"], "\n")
			hasEachRecord(t, before["s/users.yaml"], after["s/users.yaml"], "- ")
			want := maps.Clone(before)
			for _, changed := range []string{"s/url", "s/users.json", "s/users.yaml", "Secret"} {
				delete(want, changed)
			}
			// Format 1 adopted a hash for one revision only.
			if name == "adopted" {
				delete(want, "s/auth")
			}
			sameFields(t, want, after)
			allDiffer(t, after["east/tenant/password"], after["north/tenant/password"], after["south/tenant/password"])
		}
	}
}

func hasEachRecord(t *testing.T, before, after, separator string) {
	t.Helper()
	for record := range strings.SplitSeq(before, separator) {
		if !strings.Contains(after, strings.TrimSpace(record)) {
			t.Errorf("%q is not in:\n%s", record, after)
		}
	}
}

func TestFormat1FollowsARenamedObject(t *testing.T) {
	r := openFormat1(t, "installed")
	before := r.fields()
	equal(t, "the value", r.apply(values{"name": "other"})["other/renamed"], before["main/renamed"])
}

func TestFormat1KeepsDormantValues(t *testing.T) {
	r := openFormat1(t, "dormant")
	deployed, installed := r.fields(), openFormat1(t, "installed").fields()
	sameFields(t, deployed, r.apply(values{"extra": false, "shop": values{"enabled": false}}))
	after := r.apply(nil)
	equal(t, "the setting's value", after["s/extra"], installed["s/extra"])
	equal(t, "the alias's value", after["shop/password"], installed["shop/password"])
}

func TestFormat1GivesNothingToAnotherNamespace(t *testing.T) {
	r := openFormat1(t, "installed")
	before := r.fields()
	after := r.apply(values{"tenants": []any{"east", "west"}})
	allDiffer(t, before["north/tenant/password"], before["south/tenant/password"],
		after["east/tenant/password"], after["west/tenant/password"])
}

func TestFormat1CertificatesAreRenewed(t *testing.T) {
	for _, name := range []string{"installed", "adopted"} {
		r := openFormat1(t, name)
		before := r.fields()
		r.memory = r.memory.WithoutDue(r.memory.RenewAt().Add(time.Hour))
		after := r.apply(nil)
		allDiffer(t, before["s/tls.crt"], after["s/tls.crt"], before["s/ca.crt"], after["s/ca.crt"])
		checkChain(t, after, "web.example")
		equal(t, "the password", after["s/password"], before["s/password"])
	}
}
