package e2e

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"sigs.k8s.io/yaml"

	release "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/opwright/opwright/internal/chart/manifest"
	"github.com/opwright/opwright/internal/kit/sandbox"
	"github.com/opwright/opwright/internal/kube"
)

var (
	corpus = flag.String("charts", "testdata/charts", "a folder of charts to compare with Helm: NAME/{chart,old,values.yaml,edit-1.yaml,...}")
	swaps  = flag.String("swap-from", "", "other helm-operator programs, separated by commas, whose releases of those charts are to be taken over")
)

// TestHelmRunsWholeCharts takes each chart of a corpus through its life, and holds its objects to Helm's.
// The charts take turns, since real ones bring webhooks and CRDs that act on the whole cluster.
func TestHelmRunsWholeCharts(t *testing.T) {
	folders, err := filepath.Glob(filepath.Join(*corpus, "*", "chart"))
	if err != nil || len(folders) == 0 {
		t.Fatalf("%s has no NAME/chart: %v", *corpus, err)
	}
	for _, folder := range folders {
		folder, _ := filepath.Abs(filepath.Dir(folder))
		t.Run(filepath.Base(folder), func(t *testing.T) {
			c := newChartTrial(t, folder)
			c.installEditAndUninstall()
			c.upgradeFromOld()
			for _, other := range strings.FieldsFunc(*swaps, func(r rune) bool { return r == ',' }) {
				c.swapFrom(other)
			}
		})
	}
}

type chartTrial struct {
	*world
	folder string
	// values are the first ones, and those after each edit. First and last are Helm's results for the two ends.
	values      []object
	first, last reference
}

// reference is what Helm makes of a chart.
type reference struct {
	objects   snapshot
	survivors []kube.Ref
	// generated has the paths at which two installs differ.
	generated map[string]string
}

func newChartTrial(t *testing.T, folder string) *chartTrial {
	c := &chartTrial{world: newSerialWorld(t), folder: folder}
	c.grant("cluster-admin")
	edits, _ := filepath.Glob(filepath.Join(folder, "edit-*.yaml"))
	merged := object{}
	for _, file := range append([]string{filepath.Join(folder, "values.yaml")}, edits...) {
		var values object
		text, err := os.ReadFile(file)
		c.must(err)
		c.must(utilyaml.Unmarshal(text, &values))
		merged = loader.MergeMaps(merged, values)
		c.values = append(c.values, merged)
	}
	before, crds := c.list("CustomResourceDefinition", ""), c.ref("CustomResourceDefinition")
	t.Cleanup(func() {
		after, _ := plane.Read(context.Background(), crds, "")
		for _, crd := range after {
			if !slices.ContainsFunc(before, func(old *unstructured.Unstructured) bool { return old.GetUID() == crd.GetUID() }) {
				_ = plane.Delete(context.Background(), kube.RefTo(crd), crd.GetUID())
			}
		}
	})
	c.first, c.last = c.reference(c.values[0]), c.reference(c.values[len(c.values)-1])
	return c
}

func (c *chartTrial) reference(values object) (r reference) {
	once, _, err := c.newOracle().install(filepath.Join(c.folder, "chart"), values)
	c.must(err)
	r.objects, r.survivors, err = c.newOracle().install(filepath.Join(c.folder, "chart"), values)
	c.must(err)
	r.generated = r.objects.differences(once)
	return r
}

func (c *chartTrial) use(version string) {
	c.write("watches.yaml", "- {group: $GROUP, version: v1, kind: Web, chart: "+filepath.Join(c.folder, version)+"}")
}

func (c *chartTrial) deploy(what string, values object) {
	c.Helper()
	ready, err := c.release(values)
	if err != nil || hasFailed(ready) {
		c.Fatalf("%s: %s %v", what, ready.Message, err)
	}
}

// refs names the objects of the deployed revision.
func (c *chartTrial) refs() []kube.Ref {
	stored, err := c.newOracle().config.Releases.Deployed("a")
	c.must(err)
	output, err := manifest.FromRelease(stored.(*release.Release))
	c.must(err)
	return c.refsIn(output)
}

// matches compares all but the generated values, and the hooks, which differ between an install and an upgrade.
func (c *chartTrial) matches(what string, want reference) {
	c.Helper()
	expected, got := maps.Clone(want.objects), c.snapshot(slices.AppendSeq(c.refs(), maps.Keys(want.objects)))
	for _, objects := range []snapshot{expected, got} {
		maps.DeleteFunc(objects, func(_ kube.Ref, o object) bool { return isHook(o) })
	}
	found := expected.differences(got)
	maps.DeleteFunc(found, func(path, _ string) bool { return want.generated[path] != "" })
	if len(found) > 0 {
		c.Errorf("%s, unlike Helm's install:\n%s", what, describe(found))
	}
}

// keepsCredentials returns a check that no key of a Secret which Helm would draw anew has changed since now.
func (c *chartTrial) keepsCredentials() func(what string) {
	refs := slices.DeleteFunc(c.refs(), func(ref kube.Ref) bool { return ref.Kind != "Secret" })
	before := c.snapshot(refs)
	return func(what string) {
		c.Helper()
		for path, difference := range before.differences(c.snapshot(refs)) {
			isGenerated := c.first.generated[path] != "" && c.last.generated[path] != ""
			if isGenerated && strings.Contains(path, " .data.") && !strings.Contains(difference, "<nil>") {
				c.Errorf("%s changed %s", what, path)
			}
		}
	}
}

func (c *chartTrial) end(o *operator) (survivors []string) {
	survivors = sortedNames(c.uninstall(c.refs()))
	o.Kill()
	return survivors
}

func (c *chartTrial) installEditAndUninstall() {
	c.use("chart")
	o := c.start("--zap-log-level=info")
	c.deploy("the install", c.values[0])
	c.matches("after the install", c.first)
	kept := c.keepsCredentials()
	for i, values := range c.values[1:] {
		c.plansAChange(values)
		c.deploy(fmt.Sprint("edit ", i+1), values)
		kept(fmt.Sprint("edit ", i+1))
	}
	c.matches("after the edits", c.last)
	c.equal("the conflict", c.condition("Web a", "FieldConflict").Message, "")
	c.equal("repairs", c.events("Repaired"), []string{})
	c.equal("what the uninstall left", c.withoutHooks(c.end(o)), sortedNames(c.last.survivors))
}

// withoutHooks leaves out the hooks that are kept, since Helm's uninstall never looks at hooks.
func (c *chartTrial) withoutHooks(names []string) []string {
	for ref, o := range c.last.objects {
		if isHook(o) {
			names = slices.DeleteFunc(names, func(name string) bool { return name == ref.String() })
		}
	}
	return names
}

func (c *chartTrial) plansAChange(values object) {
	text, _ := json.Marshal(object{"apiVersion": c.group + "/v1", "kind": "Web", "metadata": object{"name": "a"}, "spec": values})
	c.must(os.WriteFile(c.path("resource.json"), text, 0o600))
	history := c.revisions("a")
	output, err := user{c.world, c.account}.opwright("plan", "-f", "resource.json").CombinedOutput()
	if err != nil || !strings.Contains(string(output), "Upgrade to revision") || strings.Contains(string(output), "no changes") {
		c.Errorf("the plan: %v: %.2000s", err, output)
	}
	c.equal("the history after a plan", c.revisions("a"), history)
}

func (c *chartTrial) upgradeFromOld() {
	if _, err := os.Stat(filepath.Join(c.folder, "old")); err != nil {
		c.Log("the corpus has no older version of this chart")
		return
	}
	c.use("old")
	o := c.start("--zap-log-level=info")
	c.deploy("the install of the older version", c.values[0])
	kept, old := c.keepsCredentials(), c.refs()
	o.Kill()
	c.use("chart")
	o = c.startAndPass()
	c.deploy("the upgrade from the older version", c.values[0])
	c.equal("the history", c.revisions("a"), "1 superseded, 2 deployed")
	c.matches("after the upgrade from the older version", c.first)
	kept("the upgrade from the older version")
	c.end(o)
	c.purge(old)
}

// startAndPass waits for the first pass, before which the status is still the last operator's.
func (c *chartTrial) startAndPass() *operator {
	o := c.start("--zap-log-level=info")
	c.until("a first pass", func() bool { return o.passes("") > 0 })
	return o
}

func (c *chartTrial) swapFrom(other string) {
	c.use("chart")
	text, _ := yaml.Marshal(object{"apiVersion": c.group + "/v1", "kind": "Web", "metadata": object{"name": "a"}, "spec": c.values[0]})
	c.must(plane.CreateAll(c.Context(), c.ns, string(text)))
	cmd := c.command("run", "--metrics-bind-address=0", "--health-probe-bind-address=0")
	cmd.Path = other
	earlier, err := sandbox.Run(cmd, plane.Dir)
	c.must(err)
	defer earlier.Kill()
	c.until("the other operator has installed the chart", func() bool { return strings.Contains(c.revisions("a"), "deployed") })
	// It may add its finalizer and its status only after that.
	c.until("the other operator has taken the resource on", func() bool { return len(c.get("Web a").GetFinalizers()) > 0 })
	// Operator SDK upgrades a chart with generated values without end. It is stopped between two revisions.
	c.until("the other operator is between revisions", func() bool {
		c.must(syscall.Kill(earlier.PID(), syscall.SIGSTOP))
		// A request that it has sent already must be over before the history can be trusted.
		time.Sleep(300 * time.Millisecond)
		history := c.revisions("a")
		if strings.HasSuffix(history, "deployed") && strings.Count(history, "deployed") == 1 {
			return true
		}
		c.must(syscall.Kill(earlier.PID(), syscall.SIGCONT))
		return false
	})
	earlier.Kill()
	what, refs, history := "the swap from "+other, c.refs(), c.revisions("a")
	before, kept := c.snapshot(refs), c.keepsCredentials()
	o := c.startAndPass()
	c.deploy(what, c.values[0])
	c.equal("the history after "+what, c.revisions("a"), history)
	if found := before.differences(c.snapshot(refs)); len(found) > 0 {
		c.Errorf("%s changed objects:\n%s", what, describe(found))
	}
	c.deploy("an edit after "+what, c.values[len(c.values)-1])
	c.matches("after an edit after "+what, c.last)
	kept("an edit after " + what)
	c.end(o)
	c.purge(refs)
}
