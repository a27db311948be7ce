package generated_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"helm.sh/helm/v4/pkg/chart/common"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/internal/chart"
	"github.com/opwright/opwright/internal/chart/generated"
	"github.com/opwright/opwright/internal/chart/manifest"
)

// resolve renders a template with Helm's engine. The memory goes through JSON, as it does between passes.
func resolve(t *testing.T, template string, after *generated.Result, prior *generated.Prior) *generated.Result {
	t.Helper()
	dir := t.TempDir()
	if err := os.Mkdir(filepath.Join(dir, "templates"), 0o700); err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{"Chart.yaml": "{apiVersion: v2, name: c, version: 1.0.0}", "templates/a.yaml": template} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	loaded, err := chart.Load(dir)
	if err != nil {
		t.Fatal(err)
	}
	configured, err := loaded.Configure(nil)
	if err != nil {
		t.Fatal(err)
	}
	var memory generated.Memory
	if after != nil {
		if text, _ := json.Marshal(after.Memory); json.Unmarshal(text, &memory) != nil {
			t.Fatalf("the memory does not survive JSON: %s", text)
		}
	}
	render := configured.Renderer(t.Context(), common.ReleaseOptions{Name: "r"}, common.DefaultCapabilities,
		func(_, _, _, _ string) (map[string]any, error) { return nil, nil })
	result, err := loaded.Sites.Resolve(render, generated.Request{Memory: memory, Prior: prior})
	if err != nil {
		t.Fatal(err)
	}
	if again, err := loaded.Sites.Replay(render, result.Draws); err != nil || !slices.EqualFunc(again.Documents, result.Documents, func(a, b *manifest.Document) bool { return a.Text == b.Text }) {
		t.Errorf("the revision cannot be rendered again: %v", err)
	}
	return result
}

func secret(lines ...string) string {
	return "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData:\n  " + strings.Join(lines, "\n  ") + "\n"
}

func data(result *generated.Result) map[string]string {
	values, _, _ := unstructured.NestedStringMap(result.Documents[0].Objects()[0].Object, "stringData")
	return values
}

var expressions = []string{
	`randAlphaNum 16`, `randAlpha 12`, `randNumeric 6`, `uuidv4`, `randBytes 12`, `randAscii 20 | b64enc`, `randInt 0 1000000000 | toString`,
	`randAlphaNum 32 | sha256sum`, `randAlphaNum 20 | lower | trunc 12`, `shuffle "abcdefghijklmnop"`, `include "helper" .`,
	`tpl "{{ randAlphaNum 16 }}" .`, `printf "user:%s@%s" (randAlphaNum 12) "host"`, `genPrivateKey "ecdsa"`, `now | date "150405.000000000"`,
}

const helper = `{{ define "helper" }}{{ randAlphaNum 14 }}{{ end }}`

func TestValuesSurviveAnyEditOfTheirNeighbours(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for range 25 {
		lines, known := map[string]string{}, map[string]string{}
		var last *generated.Result
		for step := range 6 {
			for i := range 1 + r.IntN(2) {
				key := fmt.Sprint("k", step, i)
				lines[key] = fmt.Sprintf("%s: {{ %s | quote }}", key, expressions[r.IntN(len(expressions))])
			}
			shown := slices.Sorted(maps.Values(lines))
			r.Shuffle(len(shown), func(i, j int) { shown[i], shown[j] = shown[j], shown[i] })
			template := helper + strings.Repeat("{{ $unused := randAlphaNum 16 }}", r.IntN(3)) + secret(shown...)
			last = resolve(t, template, last, nil)
			for key, value := range data(last) {
				if earlier, had := known[key]; had && earlier != value {
					t.Fatalf("%s changed in:\n%s", key, template)
				} else if !had && slices.Contains(slices.Collect(maps.Values(known)), value) {
					t.Fatalf("%s got another key's value in:\n%s", key, template)
				}
				known[key] = value
			}
		}
	}
}

func TestValuesFollowTheirMeaning(t *testing.T) {
	config := func(lines ...string) string { return secret("a: |\n    " + strings.Join(lines, "\n    ")) }
	for name, c := range map[string]struct{ before, between, after, find string }{
		"a line added to a file": {
			before: config("admin={{ randAlphaNum 12 }}"), after: config("guest={{ randAlphaNum 12 }}", "admin={{ randAlphaNum 12 }}"), find: `admin=\w+`,
		},
		"a longer password": {before: secret("a: x{{ randAlphaNum 12 }}"), after: secret("a: x{{ randAlphaNum 32 }}")},
		"a renamed object":  {before: secret("a: x{{ uuidv4 }}"), after: strings.Replace(secret("a: x{{ uuidv4 }}"), "name: s", "name: t", 1)},
		"off and on again":  {before: secret("a: x{{ uuidv4 }}"), between: secret("b: plain"), after: secret("a: x{{ uuidv4 }}")},
		"a longer loop": {
			before: secret(`{{- range list "a" }}`, "{{ . }}: x{{ uuidv4 }}", "{{- end }}"), after: secret(`{{- range list "z" "a" }}`, "{{ . }}: x{{ uuidv4 }}", "{{- end }}"),
		},
	} {
		first := resolve(t, c.before, nil, nil)
		last := first
		if c.between != "" {
			last = resolve(t, c.between, last, nil)
		}
		pattern := regexp.MustCompile(c.find + `.*`)
		if got, want := pattern.FindString(data(resolve(t, c.after, last, nil))["a"]), pattern.FindString(data(first)["a"]); got != want || want == "" {
			t.Errorf("%s: %q became %q", name, want, got)
		}
	}
}

func TestDerivedValuesFollowTheirInput(t *testing.T) {
	template := func(password, host string) string {
		return `{{ $ca := genCA "ca" 30 }}` + secret(`hash: {{ htpasswd "u" "`+password+`" | quote }}`, "ca: {{ $ca.Cert | quote }}",
			`cert: {{ (genSignedCert "c" nil (list "`+host+`") 30 $ca).Cert | quote }}`)
	}
	first := resolve(t, template("one", "a.example"), nil, nil)
	before, after := data(first), data(resolve(t, template("two", "b.example"), first, nil))
	if before["hash"] == after["hash"] || before["cert"] == after["cert"] || before["ca"] != after["ca"] {
		t.Error("the hash and the certificate should follow their arguments, and the CA stay")
	}
	if due := time.Until(first.Memory.RenewAt()).Round(time.Hour); due != 20*24*time.Hour {
		t.Errorf("a 30-day certificate is renewed after %s", due)
	}
}

func TestAdoptedOutputIsReproducedAndKept(t *testing.T) {
	var lines []string
	for i, expression := range expressions {
		lines = append(lines, fmt.Sprintf("k%d: {{ %s | quote }}", i, expression))
	}
	template := helper + secret(lines...)
	theirs := resolve(t, template, nil, nil)
	adopted := resolve(t, template, nil, &generated.Prior{
		Exact: true, Load: func([]*unstructured.Unstructured) (*manifest.Output, error) { return theirs.Output, nil },
	})
	later := data(resolve(t, template+"  added: x{{ uuidv4 }}", adopted, nil))
	for key, value := range data(theirs) {
		if data(adopted)[key] != value || later[key] != value {
			t.Errorf("%s was %q, is adopted as %q and upgraded to %q", key, value, data(adopted)[key], later[key])
		}
	}
}

func TestMarksStayOutOfText(t *testing.T) {
	result := resolve(t, `{{/* randAlphaNum 3 */}}`+secret(`a: {{ "randAlphaNum" }} uuidv4 {{ .now }}`), nil, nil)
	if got := data(result)["a"]; got != "randAlphaNum uuidv4" {
		t.Errorf("rendered %q", got)
	}
}
