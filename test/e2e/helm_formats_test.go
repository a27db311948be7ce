package e2e

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestHelmOpensRecordsOfFormat1(t *testing.T) {
	w := newWorld(t)
	fixture := filepath.Join(root, "test/e2e/testdata/format-1")
	record, err := os.ReadFile(filepath.Join(fixture, "record.yaml"))
	w.must(err)
	w.create("{apiVersion: v1, kind: Namespace, metadata: {name: format-1}}")
	err = plane.CreateAll(t.Context(), "", string(record))
	w.must(err)
	w.web("a", "{greeting: one}", "namespace: format-1")
	w.patchAs("helm-operator", "Web format-1/a", "status", `{status: {conditions: [{type: Deployed, status: "True"}]}}`)
	w.write("watches.yaml", "- {group: $GROUP, version: v1, kind: Web, chart: "+fixture+"/chart}")
	w.env = []string{"WATCH_NAMESPACE=format-1"}
	w.start()
	w.ready("format-1/a")
	w.is("Secret format-1/sh.helm.release.v1.a.v1", ".metadata.labels.status", "deployed")
	const generated = ".data['password','digest','auth']"
	stored := w.field("Secret format-1/a", generated)
	w.contains("the record", string(record), `"value":"`+w.secret("format-1/a", "password")+`"`)
	w.change("format-1/a", "{greeting: two}")
	w.equal("the greeting", w.secret("format-1/a", "greeting"), "two")
	w.equal("the generated values", w.field("Secret format-1/a", generated), stored)
}

func TestHelmRefusesRecordsOfALaterFormat(t *testing.T) {
	w := helmWorld(t, random)
	w.install("{}").Kill()
	const record = "sh.helm.release.v1.a.v1"
	later := strings.Replace(w.secret(record, "opwright"), `"format":2`, `"format":999`, 1)
	w.patch("Secret "+record, "{data: {opwright: "+base64.StdEncoding.EncodeToString([]byte(later))+"}}")
	same := w.keeps("Secret a", "Secret "+record)
	w.patch("Web a", "{spec: {greeting: two}}")
	w.start()
	w.reports("Web a", "Irreconcilable=True", "a newer version of the operator wrote it")
	same()
}
