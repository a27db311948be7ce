package e2e

import (
	"net/http"
	"testing"
)

func TestScaffoldHasAnOverlayForShards(t *testing.T) {
	t.Parallel()
	a := newAuthor(t)
	a.run(initWeb + ` && sed -i.old -e 's/^#components:/components:/' -e 's|^#- ../shards|- ../shards|' config/default/kustomization.yaml`)
	a.sees("opwright generate installer", "replicas: 3", "- --shards=12", "- --leader-election-id=", "- leases", "topologySpreadConstraints")
}

func TestBadElectionFlagsAreRefused(t *testing.T) {
	w := helmWorld(t, settings)
	w.refuses([]string{"--shards is -1"}, "--shards=-1")
	w.refuses([]string{"--leader-election-id"}, "--shards=2")
	w.refuses([]string{"cannot name a Lease"}, "--shards=2", "--leader-election-id=My_Lock")
	w.refuses([]string{"--leader-elect-renew-deadline is 20s"},
		"--leader-elect", "--leader-election-id=lock", "--leader-election-namespace="+w.ns, "--leader-elect-renew-deadline=20s")
}

func TestMissingNamespaceForTheLeaseIsNamed(t *testing.T) {
	w := helmWorld(t, settings)
	w.start("--leader-elect", "--leader-election-id=lock", "--leader-election-namespace=nowhere").
		probed(http.StatusInternalServerError, "cannot create the Lease nowhere/lock", "not found")
}

// The tests' role has only the rights on Leases that one leader needs.
func TestShardsNameTheRightsThatTheyLack(t *testing.T) {
	w := helmWorld(t, settings)
	w.mayBeRefused = true
	w.start("--shards=2", "--leader-election-id=lock", "--leader-election-namespace="+w.ns).
		probed(http.StatusInternalServerError, "missing permission", `"leases"`)
}
