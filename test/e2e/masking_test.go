package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	cryptorand "crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"
)

// passwords draws awkward passwords. Each has runs of letters and digits between characters that encoders escape.
// No escape changes such a run, so a leak is found by its runs, with no help from the code under test.
type passwords struct {
	random *rand.Rand
	// runs maps each run to what its password is for.
	runs map[string]string
}

func newPasswords(seed uint64) *passwords {
	return &passwords{rand.New(rand.NewPCG(seed, 0)), map[string]string{}}
}

func (p *passwords) draw(purpose string) string {
	const plain = "ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz23456789"
	awkward := strings.Split(`&|<|>|"|'|\|/|%|+| |=|#|:|@|!|é|世|😀|\n|%41|&amp;`, "|")
	var password strings.Builder
	for i := range 4 {
		for range min(i, 2) {
			password.WriteString(awkward[p.random.IntN(len(awkward))])
		}
		run := []byte{byte('2' + i)}
		for range 7 {
			run = append(run, plain[p.random.IntN(len(plain))])
		}
		password.Write(run)
		p.runs[string(run)] = purpose
	}
	return password.String()
}

// quoted is a new password as YAML.
func (p *passwords) quoted(purpose string) string { return quote(p.draw(purpose)) }

func quote(text string) string {
	encoded, _ := json.Marshal(text)
	return string(encoded)
}

func (p *passwords) privateKey(w *world) string {
	key, err := ecdsa.GenerateKey(elliptic.P256(), cryptorand.Reader)
	w.must(err)
	der, err := x509.MarshalPKCS8PrivateKey(key)
	w.must(err)
	text := string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
	for _, line := range strings.Split(text, "\n")[1:4] {
		p.runs[line[len(line)-20:len(line)-4]] = "the private key"
	}
	return text
}

// spellings has a run as it is, in hex, and in base64 at each alignment, less the digits that depend on its neighbours.
func spellings(run string) []string {
	all := []string{run, hex.EncodeToString([]byte(run))}
	for skipped := range 3 {
		all = append(all, base64.StdEncoding.EncodeToString([]byte(run[skipped:skipped+6])))
	}
	return all
}

// absent checks that no password shows in a place, and that the place does have these parts.
func (p *passwords) absent(w *world, place, text string, parts ...string) {
	w.Helper()
	for run, purpose := range p.runs {
		for _, spelling := range spellings(run) {
			if at := strings.Index(text, spelling); at >= 0 {
				w.Errorf("%s shows in %s: %s", purpose, place, text[max(0, at-150):min(len(text), at+50)])
			}
		}
	}
	w.contains(place, text, parts...)
}

// absentFromReports looks at the status, the events and the log.
func (p *passwords) absentFromReports(o *operator, object string, parts ...string) {
	o.w.Helper()
	p.absent(o.w, "the status", o.w.field(object, ".status"), parts...)
	p.absent(o.w, "the events", fmt.Sprint(o.w.events("")))
	p.absent(o.w, "the log", o.Output(), parts...)
}

// readable has a Secret's name and the words that it holds beside its credentials.
const readable = "prod-db-config is managed by postgres for prod on 5432"

func (p *passwords) createSecret(w *world) {
	data := fmt.Sprintf("{username: postgres, type: managed, port: '5432', database: prod, password: %s, tls.key: %s}",
		p.quoted("the Secret's password"), quote(p.privateKey(w)))
	applied := fmt.Sprintf(`{"stringData":{"password":%s}}`, p.quoted("the Secret's earlier password"))
	w.create(`{apiVersion: v1, kind: Secret, stringData: ` + data + `,
	  metadata: {name: prod-db-config, annotations: {kubectl.kubernetes.io/last-applied-configuration: ` + quote(applied) + `}}}`)
}

const leakyChart = `
{{- $p := .Values.password }}
{{- $spelled := list $p (quote $p) (toJson $p) (toRawJson $p) (toJson (toJson $p)) (toYaml $p) (urlquery $p) (html $p) (js $p)
      (b64enc $p) (b64enc (print "u:" $p)) (b64enc (print "us:" $p)) (b64enc (toJson $p)) (printf "%x" $p) (trunc 20 $p) | join " , " }}
{{- $said := print .Values.configurationSecret " is managed by postgres for prod on 5432: " $spelled }}
{{- if eq .Values.fault "template" }}{{ fail $said }}{{ end }}
apiVersion: v1
kind: Secret
metadata: {name: a}
stringData: {username: postgres, type: managed, port: "5432", database: prod, password: {{ toJson $p }}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: a}
data:
  said: {{ toJson $said }}
  copied: {{ dig "data" "password" "" (lookup "v1" "Secret" .Release.Namespace .Values.configurationSecret) | b64dec | toJson }}
---
apiVersion: batch/v1
kind: Job
metadata: {name: a}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: c, image: example.com/work:1, args: [{{ toJson $said }}]}]
`

func TestHelmMasksAwkwardPasswords(t *testing.T) {
	w, p := helmWorld(t, leakyChart), newPasswords(1)
	w.write("chart/values.yaml", "{fault: none}")
	p.createSecret(w)
	spec := func(fault string) string {
		return fmt.Sprintf("{configurationSecret: prod-db-config, fault: %s, password: %s}", fault, p.quoted("the spec's password"))
	}
	u := w.user("writer", mayWrite)
	plan := func(fault string) {
		w.write("cr.yaml", "{apiVersion: $GROUP/v1, kind: Web, metadata: {name: a}, spec: "+spec(fault)+"}")
		p.absent(w, "the plan", u.sees("plan -f cr.yaml", "prod-db-config is managed by postgres", "****"))
	}
	plan("none")
	o := w.install(spec("none"))
	plan("none")
	plan("template")
	for range 3 {
		// The API server refuses to change a Job, and quotes its whole template.
		w.patch("Web a", "{spec: "+spec("none")+"}")
		w.reports("Web a", "Ready=False", "immutable")
		w.tells("", "immutable", readable)
		p.absentFromReports(o, "Web a", readable)
		w.patch("Web a", "{spec: "+spec("template")+"}")
		w.reports("Web a", "Ready=False", "execution error")
		w.tells("", "execution error", readable)
		p.absentFromReports(o, "Web a", readable)
	}
}

const leakyRole = `
- kubernetes.core.k8s_info: {kind: Secret, name: "{{ postgres_configuration_secret }}", namespace: $NS}
  register: found
- {debug: {var: item}, loop: "{{ found.resources }}"}
- {command: "cat {{ dir }}/drawn", register: drawn, check_mode: false}
- set_fact: {quiet_token: "{{ lookup('file', dir + '/quiet') }}"}
  no_log: true
- kubernetes.core.k8s:
    kind: Secret
    definition: {apiVersion: v1, metadata: {` + own + `}, stringData: {login: admin, k: "{{ drawn.stdout }}"}}
  diff: true
- kubernetes.core.k8s:
    definition: {apiVersion: v1, kind: ConfigMap, metadata: {` + own + `}, data: {said: "{{ said }}"}}
- debug: {msg: "{{ said }}"}
- {shell: 'echo "$SAID" | tr -d "\n" >&2; exit 1', environment: {SAID: "{{ said }}"}, ignore_errors: true}
- kubernetes.core.k8s:
    definition: {apiVersion: v1, kind: ConfigMap, metadata: {name: refused, namespace: $NS, labels: {k: "{{ admin_password }}"}}}
  ignore_errors: true
- fail: {msg: "{{ said }}"}
`

const leakyVars = `
data: "{{ found.resources[0].data }}"
all: ["{{ data.password | b64decode }}", "{{ admin_password }}", "{{ smtp_password }}", "{{ mail.relay.password }}",
  "{{ joined_token }}", "{{ quiet_token }}", "{{ drawn.stdout }}", "{{ lookup('env', 'REGISTRY_PASSWORD') }}"]
said: >-
  {{ postgres_configuration_secret }} is {{ data.type | b64decode }} by {{ data.username | b64decode }}
  for {{ data.database | b64decode }} on {{ data.port | b64decode }}:
  {{ (data['tls.key'] | b64decode).splitlines()[2] }}
  {% for p in all %}{{ p }} , {{ p | to_json }} , {{ p | to_json | to_json }} , {{ p | to_yaml }} , {{ '%r' % p }} , {{ p | quote }} ,
  {{ p | urlencode }} , {{ p | e }} , {{ p | regex_escape }} , {{ ('u:' + p) | b64encode }} , {{ ('us:' + p) | b64encode }} , {{ p[:20] }} ,
  {% endfor %}
`

func TestAnsibleMasksAwkwardPasswords(t *testing.T) {
	onEachAnsible(t, func(t *testing.T, version string) {
		w, p := ansibleWorldOn(t, version, leakyRole), newPasswords(2)
		p.createSecret(w)
		w.write("roles/web/vars/main.yml", leakyVars)
		w.write("roles/web/defaults/main.yml", fmt.Sprintf("{smtp_password: %s, mail: {relay: {password: %s}}, joined_token: %s, half: %s}",
			p.quoted("a default"), p.quoted("a nested default"), `"{{ half }}"`, p.quoted("a templated default")))
		w.write("drawn", p.draw("a command's output that goes into a Secret later"))
		w.write("quiet", p.draw("a fact that was set under no_log"))
		w.env = append(w.env, "REGISTRY_PASSWORD="+p.draw("a variable of the environment"))
		spec := func() string {
			return "{postgresConfigurationSecret: prod-db-config, adminPassword: " + p.quoted("the spec's password") + "}"
		}
		o := w.start()
		w.web("a", spec(), "annotations: {ansible.sdk.operatorframework.io/verbosity: '7'}")
		w.reports("Web a", "Failure=True", readable)
		p.absentFromReports(o, "Web a", readable)
		o.Kill()
		artifact := w.read(filepath.Join("tmp/ansible-operator/runner", w.group, "v1/Web", w.ns, "a/artifacts/latest/stdout"))
		p.absent(w, "the artifact", artifact, readable, `"username": "****"`, `last-applied-configuration": "****"`, `"login": "****"`)
		p.absent(w, "the log", o.Output(), "PLAY RECAP")

		w.write("cr.yaml", "{apiVersion: $GROUP/v1, kind: Web, metadata: {name: a}, spec: "+spec()+"}")
		p.absent(w, "the plan", w.user("writer", mayWrite).sees("plan -f cr.yaml", readable, "change ConfigMap"))
	})
}
