package e2e

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/opwright/opwright/internal/kube/objects"
)

// restoreReleased brings back a namespace as the released operator left it, and returns the name of its resource.
// Its chart and values have `<`, `&` and floats, whose spelling in JSON and in templates the stored digests rest on.
func (w *world) restoreReleased(state string) string {
	w.Helper()
	folder, namespace := filepath.Join(root, "test/e2e/testdata/released"), "released-"+state
	text, err := os.ReadFile(filepath.Join(folder, state+".yaml"))
	w.must(err)
	w.create("{apiVersion: v1, kind: Namespace, metadata: {name: " + namespace + "}}")
	resource, rest, _ := strings.Cut(string(text), "\n---\n")
	w.must(plane.CreateAll(w.Context(), "", resource))
	parsed, err := objects.Parse(state, []byte(resource))
	w.must(err)
	name := namespace + "/a"
	withStatus := w.get("Web " + name)
	withStatus.Object["status"] = parsed[0].Object["status"]
	_, err = plane.Update(w.Context(), withStatus, "status")
	w.must(err)
	w.must(plane.CreateAll(w.Context(), "", strings.ReplaceAll(rest, "RESOURCE-UID", string(withStatus.GetUID()))))
	w.write("watches.yaml", "- {group: $GROUP, version: v1, kind: Web, chart: "+folder+"/chart}")
	w.env = []string{"WATCH_NAMESPACE=" + namespace}
	return name
}

func TestHelmTakesOverWhatTheReleasedVersionStored(t *testing.T) {
	for state, c := range map[string]struct {
		// nudge lets an unfinished revision end, and history is how the records then stand.
		nudge   func(w *world)
		history string
		// dormant is a remembered value that the chart does not ask for at first.
		dormant string
	}{
		"upgraded": {history: "superseded deployed", dormant: "jRw9fx2YI0EV"},
		"adopted":  {history: "deployed"},
		"pending":  {history: "superseded deployed", nudge: func(w *world) { w.finishJob("released-pending/post-upgrade") }},
		"failed": {history: "superseded failed deployed", nudge: func(w *world) {
			w.patch("Web released-failed/a", "{spec: {post-upgrade: null}}")
		}},
	} {
		t.Run(state, func(t *testing.T) {
			w := newWorld(t)
			name := w.restoreReleased(state)
			credentials := maps.Clone(w.get("Secret " + name).Object["data"].(map[string]any))
			same := w.keeps("Secret "+name, "ConfigMap "+name, "Deployment "+name)
			if c.nudge != nil {
				c.nudge(w)
			}
			o := w.start(often)
			w.until("a start-up pass", func() bool { return o.passes("") > 0 })
			w.ready(name)
			o.rests()
			same()
			var history []string
			for _, record := range w.list("Secret released-"+state+"/", "owner=helm") {
				history = append(history, record.GetLabels()["status"])
			}
			w.equal("the history", strings.Join(history, " "), c.history)

			w.change(name, "{greeting: two, extra: true, post-upgrade: run, users: [new, ann, bob]}")
			for key, value := range credentials {
				w.equal(key, w.get("Secret " + name).Object["data"].(map[string]any)[key], value)
			}
			if c.dormant != "" {
				w.equal("the dormant value", w.secret(name, "extra"), c.dormant)
			}
			w.delete("Web " + name)
			w.goes("Web "+name, "PriorityClass released-"+state)
		})
	}
}

func TestHelmFinishesAnUninstallThatTheReleasedVersionBegan(t *testing.T) {
	w := newWorld(t)
	name := w.restoreReleased("uninstalling")
	w.delete("Web " + name)
	w.start()
	w.until("the last hook runs", func() bool { return w.created("jobs", "post-delete") == 1 })
	w.finishJob("released-uninstalling/post-delete")
	w.goes("Web " + name)
	w.equal("runs of the hook that was done", w.created("jobs", "pre-delete"), 0)
}
