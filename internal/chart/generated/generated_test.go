package generated_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/internal/chart/generated"
)

// resolve renders one template, with the memory of an earlier result.
func resolve(t *testing.T, template string, after *generated.Result, prior *generated.Prior) *generated.Result {
	t.Helper()
	r := newRelease(t, single(template))
	if after != nil {
		r.memory, r.last = throughJSON(r, after.Memory), after
	}
	r.must(r.try(nil, prior))
	return r.last
}

func single(template string) files { return files{"templates/a.yaml": template} }

func secret(lines ...string) string {
	return "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData:\n  " + strings.Join(lines, "\n  ") + "\n"
}

func data(result *generated.Result) map[string]string {
	values, _, _ := unstructured.NestedStringMap(result.Documents[0].Objects()[0].Object, "stringData")
	return values
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// sameFields allows got to have more fields.
func sameFields(t *testing.T, want, got map[string]string) {
	t.Helper()
	if len(want) == 0 {
		t.Error("there are no fields to compare")
	}
	for name := range want {
		equal(t, name, got[name], want[name])
	}
}

func allDiffer(t *testing.T, texts ...string) {
	t.Helper()
	if len(slices.Compact(slices.Sorted(slices.Values(texts)))) < len(texts) || slices.Contains(texts, "") {
		t.Errorf("these should all be set, and differ: %q", texts)
	}
}

// checkChain makes sure that the certificate of the Secret s fits its key, its CA and a host.
func checkChain(t *testing.T, fields map[string]string, host string) {
	t.Helper()
	pair, err := tls.X509KeyPair([]byte(fields["s/tls.crt"]), []byte(fields["s/tls.key"]))
	if err != nil {
		t.Fatal(err)
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(fields["s/ca.crt"]))
	if _, err := pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: host}); err != nil {
		t.Error(err)
	}
}

var expressions = []string{
	`randAlphaNum 16`, `randAlpha 12`, `randNumeric 6`, `uuidv4`, `randBytes 12`, `randAscii 20 | b64enc`,
	`randInt 0 1000000000 | toString`,
	`randAlphaNum 32 | sha256sum`, `randAlphaNum 20 | lower | trunc 12`, `shuffle "abcdefghijklmnop"`, `include "helper" .`,
	`tpl "{{ randAlphaNum 16 }}" .`, `printf "user:%s@%s" (randAlphaNum 12) "host"`, `genPrivateKey "ecdsa"`,
	`now | date "150405.000000000"`,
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
	one := secret("a: x{{ uuidv4 }}")
	config := func(lines ...string) string { return secret("a: |\n    " + strings.Join(lines, "\n    ")) }
	for name, c := range map[string]struct{ before, between, after, find string }{
		"a line added to a file": {
			before: config("admin={{ randAlphaNum 12 }}"),
			after:  config("guest={{ randAlphaNum 12 }}", "admin={{ randAlphaNum 12 }}"), find: `admin=\w+`,
		},
		"a longer password": {before: secret("a: x{{ randAlphaNum 12 }}"), after: secret("a: x{{ randAlphaNum 32 }}")},
		"a renamed object":  {before: one, after: strings.Replace(one, "name: s", "name: t", 1)},
		"off and on again":  {before: one, between: secret("b: plain"), after: one},
		"a longer loop": {
			before: secret(`{{- range list "a" }}`, "{{ . }}: x{{ uuidv4 }}", "{{- end }}"),
			after:  secret(`{{- range list "z" "a" }}`, "{{ . }}: x{{ uuidv4 }}", "{{- end }}"),
		},
	} {
		first := resolve(t, c.before, nil, nil)
		last := first
		if c.between != "" {
			last = resolve(t, c.between, last, nil)
		}
		pattern := regexp.MustCompile(c.find + `.*`)
		got, want := pattern.FindString(data(resolve(t, c.after, last, nil))["a"]), pattern.FindString(data(first)["a"])
		if got != want || want == "" {
			t.Errorf("%s: %q became %q", name, want, got)
		}
	}
}

func TestDerivedValuesFollowTheirInput(t *testing.T) {
	template := func(password, host string) string {
		return `{{ $ca := genCA "ca" 30 }}` + secret(`hash: {{ htpasswd "u" "`+password+`" | quote }}`,
			"ca: {{ $ca.Cert | quote }}",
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
	adopted := resolve(t, template, nil, priorOf(theirs.Output))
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
