package redact

import (
	"bytes"
	"encoding/base32"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"html"
	"math/rand/v2"
	"net/url"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

type encoder struct {
	name   string
	encode func(string) string
}

func ofBytes(encode func([]byte) string) func(string) string {
	return func(text string) string { return encode([]byte(text)) }
}

var encoders = []encoder{
	{"JSON", func(text string) string { encoded, _ := json.Marshal(text); return string(encoded) }},
	{"JSON without HTML escapes", func(text string) string {
		var encoded strings.Builder
		e := json.NewEncoder(&encoded)
		e.SetEscapeHTML(false)
		_ = e.Encode(text)
		return encoded.String()
	}},
	{"YAML", func(text string) string {
		encoded, _ := yaml.Marshal(map[string]string{"k": text})
		return string(encoded)
	}},
	{"%q", strconv.Quote},
	{"%+q", strconv.QuoteToASCII},
	{"query", url.QueryEscape},
	{"path", url.PathEscape},
	{"user info", func(text string) string { return url.UserPassword("u", text).String() }},
	{"HTML", html.EscapeString},
	{"base64", ofBytes(base64.StdEncoding.EncodeToString)},
	{"base64 for URLs", ofBytes(base64.RawURLEncoding.EncodeToString)},
	{"base32", ofBytes(base32.StdEncoding.EncodeToString)},
	{"hex", ofBytes(hex.EncodeToString)},
	{"%X", func(text string) string { return fmt.Sprintf("%X", text) }},
}

// awkwardPassword has what encoders escape, and what looks as if they had.
func awkwardPassword(random *rand.Rand) string {
	awkward := strings.Split("&|<|>|\"|'|\\|/|%|+| |\t|=|$|`|#|:|@|!|é|\u00a0|ü|世|😀|\u2028|\x1b|\\n|\\u0041|%41|&amp;|''|{{", "|")
	const plain = "ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz0123456789"
	var password strings.Builder
	for range 6 + random.IntN(20) {
		if random.IntN(2) == 0 {
			password.WriteString(awkward[random.IntN(len(awkward))])
		}
		password.WriteByte(plain[random.IntN(len(plain))])
	}
	return strings.TrimSpace(password.String() + awkward[random.IntN(len(awkward))])
}

// judge checks that no more is left of a spelling than the encoder makes of the same text without the password.
func judge(t *testing.T, password, spelling, without, how string) {
	t.Helper()
	masked := Secrets{password}.Text("login failed: " + spelling + " was refused")
	rest, hasStart := strings.CutPrefix(masked, "login failed: ")
	rest, hasEnd := strings.CutSuffix(rest, " was refused")
	// An encoding in groups may need one more of them for the text around, and YAML another style.
	const slack = 12
	if !hasStart || !hasEnd || strings.Count(rest, Masked) != 1 || len(rest) > len(without)+slack {
		t.Errorf("%q as %s:\n%s\nbecomes\n%s", password, how, spelling, rest)
	}
}

func TestEachEncodingIsMasked(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		password, user := awkwardPassword(random), "admin"[:2+random.IntN(3)]+":"
		for _, e := range encoders {
			judge(t, password, e.encode(user+password), e.encode(user), e.name)
		}
	}
}

// The password must be found in one piece, which no encoding makes shorter than it is, and not by giving up on the line.
func TestEncodingsOfEncodingsAreMasked(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 3000 {
		password := awkwardPassword(random)
		spelling, how := "user:"+password+"@host", []string{}
		for range 2 + random.IntN(3) {
			e := encoders[random.IntN(len(encoders))]
			spelling, how = e.encode(spelling), append(how, e.name)
		}
		if found := NewFilter(password).find(spelling); len(found) != 1 || found[0].to-found[0].from < len(password) ||
			found[0] == (span{0, len(spelling)}) {
			t.Errorf("%q as %q is found at %v of\n%s", password, how, found, spelling)
		}
	}
}

func TestPythonsEncodingsAreMasked(t *testing.T) {
	const script = `
import html, json, re, shlex, sys, urllib.parse as url
encoders = {
    "repr": repr, "ascii": ascii, "bytes": lambda t: repr(t.encode()), "json": json.dumps, "shell": shlex.quote, "html": html.escape,
    "urlencode": url.quote, "form": url.quote_plus, "lower case": lambda t: re.sub("%..", lambda m: m[0].lower(), url.quote(t)),
    "character references": lambda t: html.escape(t).encode("ascii", "xmlcharrefreplace").decode(),
    "an API error in a result": lambda t: json.dumps(repr(json.dumps(json.dumps(t)).encode())),
    "a command in a result": lambda t: json.dumps(shlex.quote(shlex.quote(t))),
}
json.dump([{name: [f("a " + t + " z"), f("a  z")] for name, f in encoders.items()} for t in json.load(sys.stdin)], sys.stdout)`
	random := rand.New(rand.NewPCG(5, 6))
	passwords := make([]string, 200)
	for i := range passwords {
		passwords[i] = awkwardPassword(random)
	}
	input, _ := json.Marshal(passwords)
	python := exec.CommandContext(t.Context(), "python3", "-c", script)
	python.Stdin = bytes.NewReader(input)
	output, err := python.Output()
	if err != nil {
		t.Fatal(err)
	}
	var spellings []map[string][2]string
	if err := json.Unmarshal(output, &spellings); err != nil {
		t.Fatal(err)
	}
	for i, password := range passwords {
		for how, spelling := range spellings[i] {
			judge(t, password, spelling[0], spelling[1], how)
		}
	}
}

const taskResult = `ok: [localhost] => {"changed": false, "resources": [{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": ` +
	`{"annotations": {"note": "{\"replicas\":3}\n"}, "creationTimestamp": "2026-03-01T10:00:00Z", "name": "prod-db-postgresql", ` +
	`"uid": "6f1c2a9e-52b7-4c0d-9a31-0e8d7f4b6c25"}, "status": {"message": "ReplicaSet \"web-7f9c4d\" has progressed."}}]}` + "\n"

func manyPasswords(count int) (passwords Secrets) {
	random := rand.New(rand.NewPCG(7, 8))
	for range count {
		passwords = append(passwords, awkwardPassword(random))
	}
	return passwords
}

func TestOtherTextStays(t *testing.T) {
	if got := manyPasswords(2000).Text(taskResult); got != taskResult {
		t.Errorf("got %s", got)
	}
}

func TestALineOfTooManyEncodingsIsMaskedWhole(t *testing.T) {
	random := rand.New(rand.NewPCG(9, 10))
	var line strings.Builder
	for range 200 {
		text := awkwardPassword(random)
		for range maxLayers {
			text = encoders[random.IntN(len(encoders))].encode(text)
		}
		line.WriteString(strings.ReplaceAll(text, "\n", " ") + " ")
	}
	if got := (Secrets{"hunter2"}).Text("before\n" + line.String() + "\nafter hunter2"); got != "before\n****\nafter ****" {
		t.Errorf("got %.200s", got)
	}
}

func FuzzMask(f *testing.F) {
	f.Add("Hunter2&Hunter3", `\u00e9%4&#x;aGVsbG8=`)
	f.Fuzz(func(t *testing.T, password, around string) {
		password = "Xk2" + password + "9sL"
		if masked := (Secrets{password}).Text(around + " " + password + " " + around); strings.Contains(masked, password) {
			t.Errorf("%q shows in %q", password, masked)
		}
	})
}

func BenchmarkMask(b *testing.B) {
	for _, values := range []int{1, 500} {
		for _, lines := range []int{1, 2000} {
			b.Run(fmt.Sprintf("values=%d/lines=%d", values, lines), func(b *testing.B) {
				mask, text := manyPasswords(values).Masker(), strings.Repeat(taskResult, lines)
				b.SetBytes(int64(len(text)))
				for b.Loop() {
					mask(text)
				}
			})
		}
	}
}

func BenchmarkNewFilter(b *testing.B) {
	passwords := manyPasswords(500)
	for b.Loop() {
		NewFilter(passwords...)
	}
}
