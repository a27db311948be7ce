package generated_test

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/bcrypt"
)

func TestAnAdoptedValueAgreesInAllItsFields(t *testing.T) {
	for _, expression := range []string{
		"randAlphaNum 16", "randAlphaNum 16 | lower", "randAlpha 6 | upper", "randAlphaNum 20 | b64enc",
		"uuidv4 | replace `-` ``",
		"randAlphaNum 32 | sha256sum | trunc 20", "randAlphaNum 32 | lower | trunc 10", "randInt 100000 999999 | toString",
		"randNumeric 10",
	} {
		t.Run(expression, func(t *testing.T) {
			r := newRelease(t, single("{{ $p := "+expression+" }}"+secret(
				"password: {{ quote $p }}", "url: postgres://{{ .Values.user }}:{{ $p }}@{{ .Values.host }}/app",
				`basic: {{ print .Values.user ":" $p | b64enc }}`)))
			password := r.installWithHelm(values{"user": "app", "host": "one"})["s/password"]
			r.must(r.adopt(values{"user": "app", "host": "one"}))
			equal(t, "the fields drawn anew", strings.Join(r.last.Drawn, "; "), "")
			after := r.apply(values{"user": "other", "host": "two"})
			equal(t, "the password", after["s/password"], password)
			equal(t, "the URL", after["s/url"], "postgres://other:"+password+"@two/app")
			equal(t, "the header", decode(after["s/basic"]), "other:"+password)
		})
	}
}

func TestAdoptionReadsAListThatWasEditedSince(t *testing.T) {
	for _, line := range []string{
		"{{ . }}={{ randAlphaNum 16 }}", `{{ dict "username" . "password" (randAlpha 6 | lower) | toJson }}`,
		"- name: {{ . }}\n      password: {{ randAlphaNum 16 | sha256sum }}", `{{ htpasswd . "fixed" }}`,
	} {
		r := newRelease(t, single(secret("file: |", "{{- range .Values.users }}", "  "+line, "    #", "{{- end }}")))
		before := strings.Split(r.installWithHelm(parse(t, "users: [admin, bob-2, bob]"))["s/file"], "#\n")
		r.must(r.adopt(parse(t, "users: [guest, bob, admin]")))
		after := strings.Split(r.fields()["s/file"], "#\n")
		equal(t, "admin's record", after[2], before[0])
		equal(t, "bob's record", after[1], before[2])
		allDiffer(t, after[0], strings.Replace(before[0], "admin", "guest", 1), strings.Replace(before[1], "bob-2", "guest", 1))
	}
}

var withCertificates = `{{ $ca := genCA "ca" 365 }}{{ $cert := genSignedCert "web" nil (list .Values.host) 365 $ca }}` +
	`{{ $p := randAlphaNum 20 }}` + secret(
	"plain: x{{ $p }}", "hashed: x{{ randAlphaNum 20 | sha256sum }}", `auth: {{ htpasswd "u" $p | quote }}`,
	"ca.crt: {{ $ca.Cert | quote }}", "tls.crt: {{ $cert.Cert | quote }}", "tls.key: {{ $cert.Key | quote }}",
	"config: |", "  ca: |{{ $ca.Cert | nindent 6 }}", "{{ if .Values.extra }}extra: {{ uuidv4 }}{{ end }}")

func TestAnAdoptedCAIsKeptUntilItMustSign(t *testing.T) {
	r, one := newRelease(t, single(withCertificates)), values{"host": "one.example"}
	before := r.installWithHelm(one)
	r.must(r.adopt(one))
	sameFields(t, before, r.fields())
	sameFields(t, before, r.apply(one))
	after := r.apply(values{"host": "two.example"})
	checkChain(t, after, "two.example")
	r.must(bcrypt.CompareHashAndPassword([]byte(after["s/auth"][2:]), []byte(before["s/plain"][1:])))
}

func TestMemorySuppliesWhatTheDeployedOutputCannotShow(t *testing.T) {
	r := newRelease(t, single(withCertificates))
	first := r.apply(values{"host": "one.example", "extra": true})
	deployed, remembered := r.apply(values{"host": "one.example"}), r.memory.Texts()
	r.must(r.adopt(values{"host": "one.example"}))
	sameFields(t, deployed, r.fields())
	equal(t, "whether the same values are remembered", slices.Equal(r.memory.Texts(), remembered), true)
	equal(t, "the pins", len(r.last.Draws.Pins), 0)

	after := r.apply(values{"host": "two.example", "extra": true})
	checkChain(t, after, "two.example")
	for _, kept := range []string{"s/extra", "s/ca.crt", "s/hashed", "s/auth"} {
		equal(t, kept, after[kept], first[kept])
	}
}

func TestTheDeployedOutputWinsOverMemory(t *testing.T) {
	r, one := newRelease(t, single(withCertificates)), values{"host": "one.example"}
	first, firstRevision := r.apply(one), r.last
	r.forget()
	allDiffer(t, r.apply(one)["s/plain"], first["s/plain"])
	// This is a rollback to the revision before a rotation.
	r.last = firstRevision
	r.must(r.adopt(one))
	sameFields(t, first, r.fields())
	sameFields(t, first, r.apply(one))
}

func TestAdoptionKeepsDrawnNamesAndTimes(t *testing.T) {
	r := newRelease(t, single(`
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data-{{ randAlpha 5 | lower }}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: d}
spec: {template: {metadata: {annotations: {at: {{ now | quote }}, roll: {{ randAlpha 5 | quote }}}}}}`))
	before := r.installWithHelm(nil)
	r.must(r.adopt(nil))
	sameFields(t, before, r.fields())
	after := r.apply(nil)
	equal(t, "the claim", after["PersistentVolumeClaim"], before["PersistentVolumeClaim"])
	allDiffer(t, before["d@at"], after["d@at"], before["d@roll"], after["d@roll"])
}

func TestTheDeployedOutputConnectsWhatTheRulesCannot(t *testing.T) {
	r := newRelease(t, single(secret("a: x{{ randAlpha 12 }}")))
	before := r.apply(nil)["s/a"]
	// The helm CLI has brought a chart with another call and another key, and has kept the value.
	upgraded := newRelease(t, single(secret("b: "+before)))
	upgraded.apply(nil)
	r.last = upgraded.last
	r.load(single(secret("b: x{{ randAlpha 20 }}")))
	r.must(r.adopt(nil))
	equal(t, "the value", r.fields()["s/b"], before)
}
