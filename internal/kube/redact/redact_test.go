package redact

import (
	"errors"
	"io"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

// secretsOf takes a YAML document as a Secret if it has data or stringData, and otherwise as values.
func secretsOf(t *testing.T, document string) (secrets Secrets) {
	t.Helper()
	var content map[string]any
	if err := yaml.Unmarshal([]byte(document), &content); err != nil {
		t.Fatal(err)
	}
	if content["data"] == nil && content["stringData"] == nil {
		secrets.AddValues("", content)
		return secrets
	}
	content["apiVersion"], content["kind"] = "v1", "Secret"
	secrets.AddSecret(&unstructured.Unstructured{Object: content})
	return secrets
}

const privateKey = `-----BEGIN PRIVATE KEY-----\nq8Zr1vT0bLx4Ne7Kd2Wm9HsYc5Uf3GjAo6PiRtXe0BnV4yMk7DzQw1ShJl8CuEa2\n` +
	`Fg5Tb9Ox3IrL6vNp0KdWc4YmZs7Hq1Ue\n-----END PRIVATE KEY-----\n`

func TestWhatIsMasked(t *testing.T) {
	// Each message has brackets around what must be masked. All the rest must stay.
	for name, c := range map[string]struct{ known, message string }{
		"data and stringData": {
			`{data: {a: ZnJvbS1kYXRh}, stringData: {b: "two\nlines"}}`, `«from-data», «ZnJvbS1kYXRh» and "«two\nlines»"`},
		"data that is not encoded": {`data: {password: Hunter2Hunter345}`, `it is «Hunter2Hunter345»`},
		"what describes a credential": {
			`stringData: {username: postgres, type: managed, port: "5432", database: prod, host: prod-db-15.apps.svc, sslmode: prefer,
			  tier: production, url: "https://example.com/api", useToken: "true", password: s3cr3t!}`,
			`postgres at "prod-db-15.apps.svc":5432/prod is 'managed', prefer production https://example.com/api, true «s3cr3t!»`},
		"a switch that is a digit": {`{useToken: "0", askPass: "1"}`, "changed=1 failed=0"},
		"a Secret's own name":      {`{metadata: {name: db-config}, stringData: {source: db-config}}`, "db-config is missing"},
		"a weak password": {
			`stringData: {password: postgres, username: postgres}`,
			"«postgres». app:«postgres»@db, mysql -p«postgres», «cG9zdGdyZXM=», but postgresql, a-postgres-0 and postgres_user"},
		"a short password":     {`{password: web, pin: 4711}`, `web: "«web»", u:«web»@h, p=«web», «4711», 147110`},
		"a word in a password": {`password: password123`, "the password «password123» or x«PASSWORD123»x"},
		"words in camel case":  {`password: SuperSecretPassword`, "your secret passes, incorrect password «SuperSecretPassword»"},
		"quotes at the edges":  {`password: '"hunter2\'`, `is «"hunter2\» wrong`},
		"an unknown key":       {`stringData: {k: from-a-secret, l: qzjxkvbwpfmdgyhc}`, "«from-a-secret» «qzjxkvbwpfmdgyhc»"},
		"a replaced value": {
			`{metadata: {annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"stringData":{"k":"the-0ld-one"}}'}},
			  data: {}}`, "«the-0ld-one»"},
		"names of Secrets": {
			`{postgres_configuration_secret: prod-db-config, existingSecret: hunter2, secretName: other-name, dbSecret: mycert, tlsSecret: cert2026,
			  admin_password_secret: admin-pw-v2, imagePullSecrets: [regcred, {name: quay-pull}], secretKey: the-key, bypass: proxy}`,
			"prod-db-config hunter2 other-name mycert cert2026 admin-pw-v2 regcred quay-pull the-key proxy"},
		"credentials under keys that could hold a name": {
			`{clientSecret: changeme, secret: hunter2, dbSecret: 0f3a9c1e77b24d58, tlsSecret: Not a name}`,
			"«changeme» «hunter2» «0f3a9c1e77b24d58» «Not a name»"},
		"keys of other shapes": {
			`{db_pass: one-1, PGPASSWORD: two-2, env: [{name: API_KEY, value: three-3}, {name: MODE, value: fast-4}],
			  passwords: {alice: five-5}, token: {value: six-6}, passwordFile: /run/seven}`,
			"«one-1», «two-2», «three-3», fast-4, «five-5», «six-6», /run/seven"},
		"credentials inside values": {
			`{dsn: "postgres://app:p%40ss-w0rd@prod-db/app", args: [--password=letmein, --user=admin], url: "https://h/?token=abc123&a=b"}`,
			"«p@ss-w0rd» for app at prod-db, «letmein» for admin, «abc123»"},
		"a connection string": {
			`stringData: {uri: "postgres://app:letmein@pg16main.apps.svc/app"}`, "«letmein» at pg16main.apps.svc"},
		"a registry's login": {
			`stringData: {.dockerconfigjson: '{"auths":{"quay.example":{"username":"robot","password":"open sesame"}}}'}`,
			"robot at quay.example with «open sesame»"},
		"the lines of a key": {
			`stringData: {tls.key: "` + privateKey + `"}`,
			"no -----BEGIN PRIVATE KEY----- before «Fg5Tb9Ox3IrL6vNp0KdWc4YmZs7Hq1Ue» or «q8Zr1vT0bLx4Ne7K»"},
		"the lines of a configuration": {
			`stringData: {app.conf: "[default]\napiVersion: v1\nlisten = localhost:80\npassword = sunshine\nseed 9fK2mQ7x\ngroup: v1alpha1\n"}`,
			"[default] apiVersion: v1, listen = localhost:80, a.io/v1alpha1, «sunshine», «seed 9fK2mQ7x»"},
		"the lines of a password": {`password: "correct horse\nbattery staple"`, "«battery staple» and «correct horse»"},
		"a cut": {
			`{password: correct horse battery, token: Xk29sLq0Vb71mZ4e}`,
			"`«correct»...`, «correct horse b» [...] «Vb71mZ4e», «Xk29sLq0V» is correct"},
	} {
		t.Run(name, func(t *testing.T) {
			var want strings.Builder
			for part := range strings.SplitSeq(c.message, "»") {
				kept, _, masked := strings.Cut(part, "«")
				want.WriteString(kept)
				if masked {
					want.WriteString(Masked)
				}
			}
			message := strings.NewReplacer("«", "", "»", "").Replace(c.message)
			if got := secretsOf(t, strings.ReplaceAll(c.known, "\t", " ")).Text(message); got != want.String() {
				t.Errorf("\n got %s\nwant %s", got, &want)
			}
		})
	}
}

func TestAQuotedObjectIsDropped(t *testing.T) {
	if got := (Secrets{}).Text(`Invalid value: "{\"data\":{\"x\":1}}": bad`); got != "Invalid value: bad" {
		t.Errorf("got %q", got)
	}
}

func TestCleanKeepsTheCause(t *testing.T) {
	err := Secrets{"hunter2"}.Clean(errors.Join(errors.New("hunter2"), io.EOF))
	if !errors.Is(err, io.EOF) || err.Error() != "****\nEOF" {
		t.Errorf("got %q", err)
	}
}
