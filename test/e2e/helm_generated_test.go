package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/bcrypt"
)

const random = `
{{- $ca := genCA "test" 365 }}
{{- $cert := genSignedCert "web" nil (list "web.example") 365 $ca }}
{{- $password := randAlphaNum 24 }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
  annotations: {rendered: {{ now | date "2006-01-02T15:04:05.000" | quote }}, revision: "{{ .Release.Revision }}"}
data:
  password: {{ $password | b64enc }}
  auth: {{ htpasswd "admin" $password | b64enc }}
  id: {{ uuidv4 | b64enc }}
  digest: {{ randAlphaNum 10 | sha256sum | trunc 12 | b64enc }}
  ca.crt: {{ $ca.Cert | b64enc }}
  tls.crt: {{ $cert.Cert | b64enc }}
  tls.key: {{ $cert.Key | b64enc }}
`

var (
	rolling  = strings.Replace(workload, "metadata: {labels:", "metadata: {annotations: {roll: {{ randAlphaNum 8 | quote }}}, labels:", 1)
	namedJob = `
apiVersion: batch/v1
kind: Job
metadata: {name: {{ .Release.Name }}-{{ randAlphaNum 5 | lower }}}
spec:
  template: {spec: {restartPolicy: Never, containers: [{name: work, image: example.com/work:1}]}}
`
)

// checkGenerated makes sure that the values of the random template belong together.
func (w *world) checkGenerated(name string) {
	w.Helper()
	pair, err := tls.X509KeyPair([]byte(w.secret(name, "tls.crt")), []byte(w.secret(name, "tls.key")))
	w.must(err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(w.secret(name, "ca.crt")))
	_, err = pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: "web.example"})
	w.must(err)
	w.must(bcrypt.CompareHashAndPassword([]byte(strings.TrimPrefix(w.secret(name, "auth"), "admin:")), []byte(w.secret(name, "password"))))
}

func TestHelmRandomChartSettles(t *testing.T) {
	w := helmWorld(t, random, settings, rolling, namedJob)
	o := w.install("{}", often)
	w.web("b", "{}")
	w.ready("b")
	w.checkGenerated("a")
	for _, key := range []string{"password", "id", "digest", "ca.crt"} {
		if w.secret("a", key) == w.secret("b", key) {
			t.Errorf("two releases share %s", key)
		}
	}
	w.delete("Web b")
	w.goes("Web b")
	o.rests()
	o = o.restart(often)
	w.history("a", "1 deployed")

	same, job, rendered := w.keeps("Secret a"), w.list("Job", "")[0].GetName(), w.field("Secret a", ".metadata.annotations.rendered")
	w.change("a", "{greeting: two}")
	o.rests()
	w.history("a", "1 superseded, 2 deployed")
	same()
	w.is("Deployment a", ".metadata.generation", "2")
	if jobs := w.list("Job", ""); len(jobs) != 1 || jobs[0].GetName() == job {
		t.Errorf("the upgrade left %d Jobs, and should leave one with a new name", len(jobs))
	}
	if w.field("Secret a", ".metadata.annotations.rendered") == rendered {
		t.Error("the upgrade kept the time of the install")
	}
	w.hides("Web a", w.secret("a", "password"), w.secret("a", "id"))
}

func TestHelmCredentialsSurviveANewChartVersion(t *testing.T) {
	w := helmWorld(t, random)
	o := w.install("{}")
	before := map[string]string{}
	for _, key := range []string{"password", "auth", "id", "digest", "ca.crt", "tls.key"} {
		before[key] = w.secret("a", key)
	}
	o.Kill()
	w.write("chart/Chart.yaml", "{apiVersion: v2, name: web, version: 2.0.0}")
	w.write("chart/templates/all.yaml", settings)
	w.write("chart/templates/moved.yaml", "{{- $extra := randAlphaNum 24 }}{{ $id := uuidv4 }}"+random+"  extra: {{ print $extra $id | b64enc }}")
	w.start()
	w.history("a", "1 superseded, 2 deployed")
	for key, value := range before {
		w.equal(key, w.secret("a", key), value)
	}
	if extra := w.secret("a", "extra"); len(extra) != 60 || strings.Contains(extra, before["password"]) || strings.Contains(extra, before["id"]) {
		t.Errorf("the new value %q is not a new one", extra)
	}
}

func TestHelmCredentialsSurviveRepairAndLostRecords(t *testing.T) {
	w := helmWorld(t, random, settings, job("seed", "post-install"))
	w.install("{}")
	password, key := w.secret("a", "password"), w.secret("a", "tls.key")
	w.delete("Secret a")
	w.appears("Secret a")
	w.equal("the repaired password", w.secret("a", "password"), password)

	alive := w.keeps("ConfigMap a")
	w.delete("Secret sh.helm.release.v1.a.v1")
	w.history("a", "1 deployed")
	alive()
	w.equal("the password", w.secret("a", "password"), password)
	w.equal("the key", w.secret("a", "tls.key"), key)
	w.checkGenerated("a")
	w.equal("runs of the install hook", w.created("jobs", "a-seed"), 1)
}

// The usual way to keep a password under the helm CLI.
const lookedUp = `
{{- $old := lookup "v1" "Secret" .Release.Namespace (print .Release.Name "-kept") }}
apiVersion: v1
kind: Secret
metadata: {name: {{ .Release.Name }}-kept}
data:
  password: {{ if $old }}{{ $old.data.password }}{{ else }}{{ randAlphaNum 16 | b64enc }}{{ end }}
`

func TestHelmRotatesOnDemand(t *testing.T) {
	w := helmWorld(t, random, lookedUp)
	o := w.install("{}", often)
	o.rests()
	password, kept, ca := w.secret("a", "password"), w.secret("a-kept", "password"), w.secret("a", "ca.crt")
	w.change("a", "{greeting: two}")
	w.equal("the looked-up password", w.secret("a-kept", "password"), kept)

	w.annotate("Web a", "opwright.io/rotate", "first")
	w.history("a", "1 superseded, 2 superseded, 3 deployed")
	if w.secret("a", "password") == password || w.secret("a-kept", "password") == kept || w.secret("a", "ca.crt") == ca {
		t.Error("rotation kept a credential")
	}
	w.checkGenerated("a")
	rotated := w.keeps("Secret a", "Secret a-kept")
	w.annotate("Web a", "opwright.io/rotate", "null")
	o.rests()
	w.change("a", "{greeting: three}")
	w.history("a", "1 superseded, 2 superseded, 3 superseded, 4 deployed")
	rotated()
}

func TestHelmFollowsWhatTheChartLookedUp(t *testing.T) {
	w := helmWorld(t, `
apiVersion: v1
kind: ConfigMap
metadata: {name: a}
data:
  one: {{ dig "data" "text" "none" (lookup "v1" "ConfigMap" .Release.Namespace "source") | quote }}
  all: "{{ range (lookup "v1" "Service" .Release.Namespace "").items }}{{ .metadata.name }} {{ end }}"
`, rolling)
	o := w.install("{}")
	w.is("ConfigMap a", ".data.one", "none")
	w.create("{apiVersion: v1, kind: ConfigMap, metadata: {name: source}, data: {text: first}}")
	w.becomes("ConfigMap a", ".data.one", "first")
	w.patch("ConfigMap source", "{data: {text: second}}")
	w.becomes("ConfigMap a", ".data.one", "second")
	w.tells("Upgraded", "ConfigMap $NS/source: data.text changed by kubectl")
	w.create("{apiVersion: v1, kind: Service, metadata: {name: peer}, spec: {ports: [{port: 1}]}}")
	w.becomes("ConfigMap a", ".data.all", "peer ")

	w.patch("ConfigMap source", "{data: {unread: x}}")
	o = o.restart(often)
	o.rests()
	w.history("a", "1 superseded, 2 superseded, 3 superseded, 4 deployed")
	w.delete("ConfigMap source")
	w.becomes("ConfigMap a", ".data.one", "none")
}

// No certificate is shorter than a day, so the stored time of renewal is moved instead.
func TestHelmRenewsCertificatesAndNothingElse(t *testing.T) {
	w := helmWorld(t, random)
	w.install("{}").Kill()
	password, certificate := w.secret("a", "password"), w.secret("a", "tls.crt")
	const record = "sh.helm.release.v1.a.v1"
	soon := `"renewAt":"` + time.Now().Add(2*time.Second).UTC().Format(time.RFC3339) + `"`
	state := regexp.MustCompile(`"renewAt":"[^"]+"`).ReplaceAllString(w.secret(record, "opwright"), soon)
	w.patch("Secret "+record, "{data: {opwright: "+base64.StdEncoding.EncodeToString([]byte(state))+"}}")
	w.start()
	w.history("a", "1 superseded, 2 deployed")
	w.checkGenerated("a")
	w.equal("the password", w.secret("a", "password"), password)
	w.equal("whether the certificate is new", w.secret("a", "tls.crt") != certificate, true)
	w.settles()
	w.history("a", "1 superseded, 2 deployed")
}

const optional = `
apiVersion: v1
kind: Secret
metadata: {name: optional}
stringData: { {{ if .Values.optional }}key: {{ randAlphaNum 16 }}{{ end }} }
`

func TestHelmCredentialsSurviveTheHelmCLI(t *testing.T) {
	for _, command := range []string{"test a", "rollback a 1", "rollback a 2"} {
		t.Run(command, func(t *testing.T) {
			w := helmWorld(t, random, optional, rolling, "{apiVersion: v1, kind: ConfigMap, metadata: {name: test, annotations: {helm.sh/hook: test}}}")
			w.install("{}")
			w.change("a", "{optional: true}")
			same := w.keeps("Secret a", "Secret optional")
			w.tells("ValueDrawn", "Warning", "Secret optional, key key")
			w.change("a", "{optional: false}")
			w.annotate("Web a", "opwright.io/paused", `"true"`)
			w.reports("Web a", "Paused=True")
			w.helm(strings.Fields(command)...)
			w.annotate("Web a", "opwright.io/paused", "null")
			w.tells("Adopted")
			if command == "test a" {
				w.history("a", "1 superseded, 2 superseded, 3 deployed")
			}
			w.change("a", "{optional: true}")
			same()
			w.equal("values drawn", len(w.events("ValueDrawn")), 1)
		})
	}
}

func TestHelmFailedRotationLeavesOnePassword(t *testing.T) {
	w := helmWorld(t, `{{ $password := randAlphaNum 16 }}
{apiVersion: v1, kind: Secret, metadata: {name: db, annotations: {helm.sh/hook: "pre-install,pre-upgrade"}}, stringData: {password: {{ $password }}}}
---
{apiVersion: v1, kind: Secret, metadata: {name: client}, stringData: {password: {{ $password }}}}`, job("migrate", "pre-upgrade"))
	w.install("{hook: fail}")
	password := w.secret("db", "password")
	w.annotate("Web a", "opwright.io/rotate", "first")
	w.reports("Web a", "ReleaseFailed=True/UpgradeError")
	w.equal("the passwords", w.secret("db", "password")+w.secret("client", "password"), password+password)
	w.change("a", "{hook: run}")
	w.equal("the rotated passwords", w.secret("db", "password"), w.secret("client", "password"))
	w.equal("whether it was rotated", w.secret("db", "password") != password, true)
}

func TestHelmAsksWhereItCannotTellWhoseAValueIs(t *testing.T) {
	w := helmWorld(t, `{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {keys: "{{ range .Values.shards }}{{ randAlphaNum 16 }} {{ end }}"}}`)
	w.install("{shards: [{size: 1}]}")
	keys := w.secret("a", "keys")
	w.patch("Web a", "{spec: {shards: [{size: 2}]}}")
	w.reports("Web a", "Irreconcilable=True", "opwright.io/redraw", "a/keys")
	w.equal("the value in doubt", w.secret("a", "keys"), keys)
	w.annotate("Web a", "opwright.io/redraw", "a/keys")
	w.tells("ValueDrawn", "Secret a, key keys")
	w.equal("whether it is new", w.secret("a", "keys") != keys, true)
}
