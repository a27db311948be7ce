package objects_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/opwright/opwright/internal/kube/objects"
)

const stream = `# A comment.
---
apiVersion: v1
kind: ConfigMap
metadata: &shared {name: a}
data: {<<: *shared, name: b}
---
---
# Another.
{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: Secret, metadata: {name: c}}]}
`

func TestStreamsAsPeopleSaveThem(t *testing.T) {
	for name, text := range map[string]string{
		"clean": stream, "CRLF": strings.ReplaceAll(stream, "\n", "\r\n"), "CR": strings.ReplaceAll(stream, "\n", "\r"), "marked": "\ufeff" + stream,
	} {
		all, err := objects.Parse("f", []byte(text))
		got := fmt.Sprint(err)
		for _, object := range all {
			got += fmt.Sprintf(", %s at %s", object, object.Where)
		}
		if want := "<nil>, ConfigMap a at f:3, Secret c at f:10"; got != want {
			t.Errorf("%s gives %s, want %s", name, got, want)
		}
	}
}

func TestNoDocumentIsLostInSilence(t *testing.T) {
	const one = "{\"apiVersion\": \"v1\", \"kind\": \"Pod\"}\n"
	for _, text := range []string{one + one, one + "...\n" + one, "apiVersion: v1\nkind: Pod\napiVersion: v1\nkind: Pod\n"} {
		if all, err := objects.Parse("f", []byte(text)); err == nil && len(all) != 2 {
			t.Errorf("%q gives %d objects and no error", text, len(all))
		}
	}
}
