package project

import (
	"os"
	"strings"
	"testing"
)

func load(t *testing.T, text string) (*Project, error) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile(File, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return Load()
}

const oldResources = "domain: example.com\nrepo: example.com/shop\nresources: [{group: demo, version: v1, kind: Web}]\n"

func TestEveryFormIsRead(t *testing.T) {
	for text, want := range map[string]struct {
		kind Kind
		path string
	}{
		`version: "2"`: {Go, "example.com/shop/api/v1"},
		"version: 3-alpha\nlayout: go.kubebuilder.io/v2\nmultigroup: true":  {Go, "example.com/shop/apis/demo/v1"},
		"version: 3-alpha\nlayout: helm.sdk.operatorframework.io/v1":        {Helm, ""},
		"version: 3\nlayout: [go.kubebuilder.io/v1]":                        {Ansible, ""},
		"version: 3\nlayout: [go.kubebuilder.io/v3]":                        {Go, ""},
		"version: '3'\nlayout: [hybrid.helm.sdk.operatorframework.io/v1]":   {Go, ""},
		"version: '3'\nlayout: [quarkus.javaoperatorsdk.io/v1-alpha]":       {"", ""},
		"\ufeffversion: '3'\r\nlayout: ansible.sdk.operatorframework.io/v1": {Ansible, ""},
	} {
		p, err := load(t, text+"\n"+oldResources)
		if err != nil || p.Kind() != want.kind || p.Resources[0].Path != want.path {
			t.Errorf("%q gives %+v, %v; want %v", text, p, err, want)
		}
	}
}

func TestLaterVersionIsRefused(t *testing.T) {
	if _, err := load(t, "version: '4'"); err == nil || !strings.Contains(err.Error(), "newer opwright") {
		t.Errorf("got %v", err)
	}
}

func TestSavingKeepsWhatItDoesNotKnow(t *testing.T) {
	p, err := load(t, "# ours\r\nversion: '3'\r\nlayout: [go.kubebuilder.io/v4]\r\nteam: shop\r\nresources:\r\n- {group: demo, version: v1, kind: Web, tier: gold}\r\n")
	if err != nil {
		t.Fatal(err)
	}
	p.MultiGroup = true
	if err := p.Save(); err != nil {
		t.Fatal(err)
	}
	text, _ := os.ReadFile(File)
	for _, part := range []string{"# ours\r\n", "team: shop\r\n", "tier: gold", "multigroup: true\r\n"} {
		if !strings.Contains(string(text), part) {
			t.Errorf("the file has lost %q:\n%s", part, text)
		}
	}
}
