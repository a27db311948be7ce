package e2e

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/operator-framework/operator-registry/alpha/declcfg"
	"golang.org/x/net/websocket"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/oci"
	"github.com/opwright/opwright/internal/olm/bundle"
)

// meanwhile repeats a step until the test ends.
func meanwhile(t *testing.T, step func(context.Context)) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		for ; t.Context().Err() == nil; time.Sleep(30 * time.Millisecond) {
			step(t.Context())
		}
	}()
	t.Cleanup(func() { <-done })
}

func olmRef(kind, namespace, name string) kube.Ref {
	return kube.Ref{APIVersion: "operators.coreos.com/v1alpha1", Kind: kind, Namespace: namespace, Name: name}
}

func setStatus(ctx context.Context, object *unstructured.Unstructured, fields map[string]any) {
	object.Object["status"] = fields
	_, _ = plane.Update(ctx, object, "status")
}

// servedCatalog reads what the package's pod would unpack and serve.
func servedCatalog(ctx context.Context, namespace string) *declcfg.DeclarativeConfig {
	parts, _ := plane.Core.ConfigMaps(namespace).List(ctx, metav1.ListOptions{LabelSelector: "opwright.io/run-v1"})
	if len(parts.Items) != 1 {
		return nil
	}
	plain, err := gzip.NewReader(bytes.NewReader(parts.Items[0].BinaryData["part-000"]))
	if err != nil {
		return nil
	}
	content, _ := declcfg.LoadReader(plain)
	return content
}

// standInForOLM plays OLM's two controllers, which need pods, on OLM's real CRDs. A CSV with the word "broken" fails.
func standInForOLM(ctx context.Context) {
	csvs, _ := plane.Read(ctx, olmRef("ClusterServiceVersion", "", ""), "")
	for _, csv := range csvs {
		if name, _, _ := unstructured.NestedString(csv.Object, "spec", "displayName"); csv.Object["status"] == nil && name == "broken" {
			setStatus(ctx, csv, map[string]any{"phase": "Failed", "reason": "InstallCheckFailed", "message": "install timeout"})
		} else if csv.Object["status"] == nil {
			setStatus(ctx, csv, map[string]any{"phase": "Succeeded"})
		}
	}
	subscriptions, _ := plane.Read(ctx, olmRef("Subscription", "", ""), "")
	for _, s := range subscriptions {
		if content := servedCatalog(ctx, s.GetNamespace()); content != nil {
			resolve(ctx, s, content)
		}
	}
}

func resolve(ctx context.Context, s *unstructured.Unstructured, content *declcfg.DeclarativeConfig) {
	head, namespace := content.Channels[0].Entries[0], s.GetNamespace()
	installed, _, _ := unstructured.NestedString(s.Object, "status", "installedCSV")
	if head.Replaces != installed {
		return
	}
	_ = plane.CreateAll(ctx, namespace, fmt.Sprintf(`{apiVersion: operators.coreos.com/v1alpha1, kind: InstallPlan,
  metadata: {name: %s, ownerReferences: [{apiVersion: operators.coreos.com/v1alpha1, kind: Subscription, name: %s, uid: %s}]},
  spec: {approval: Manual, approved: false, clusterServiceVersionNames: [%[1]s]}}`, head.Name, s.GetName(), s.GetUID()))
	plan, _ := plane.Find(ctx, olmRef("InstallPlan", namespace, head.Name))
	if plan == nil {
		return
	}
	state := map[string]any{"lastUpdated": "2000-01-01T00:00:00Z", "currentCSV": head.Name, "installedCSV": installed, "installPlanRef": map[string]any{"name": head.Name}}
	approved, _, _ := unstructured.NestedBool(plan.Object, "spec", "approved")
	if approved {
		state["installedCSV"] = head.Name
	}
	if s.Object["status"] = state; !approved {
		setStatus(ctx, s, state)
		return
	}
	b, err := bundle.Open(ctx, content.Bundles[0].Image, oci.Registry{})
	if _, failure := plane.Update(ctx, s, "status"); err != nil || failure != nil {
		return
	}
	if old, _ := plane.Find(ctx, olmRef("ClusterServiceVersion", namespace, installed)); installed != "" && old != nil {
		_ = plane.Delete(ctx, kube.RefTo(old), old.GetUID())
	}
	for _, kind := range []string{"CustomResourceDefinition", "ClusterServiceVersion"} {
		for _, object := range b.Objects {
			if _, err := plane.Place(ctx, namespace, object.Unstructured); err == nil && object.GetKind() == kind {
				_, _ = plane.Create(ctx, object.Unstructured)
			}
		}
	}
}

func TestClusterCommands(t *testing.T) {
	w, a, registry := newWorldWithoutRole(t), newAuthor(t), startRegistry(t)
	a.run("cp " + root + "/test/e2e/testdata/olm/*.yaml ..")
	on := " --kubeconfig " + plane.Kubeconfig + " -n " + w.ns
	first, second := a.pushBundle(registry, "1.0.0", "cat ../operator.yaml"), a.pushBundle(registry, "1.1.0", "cat ../operator.yaml")
	broken := a.pushBundle(registry, "1.2.0", "sed 's/displayName: Shop/displayName: broken/' ../operator.yaml")
	count := func(kind string) int {
		found, err := plane.Read(t.Context(), olmRef(kind, w.ns, ""), "")
		w.must(err)
		return len(found)
	}
	a.isRefused("opwright run bundle "+first+on, "opwright olm install")
	meanwhile(t, standInForOLM)
	a.run("opwright olm install" + on)
	a.sees("opwright olm status"+on, "packageserver", "catalog-operator", "Installed")
	a.isRefused("opwright olm install"+on, "installed already")
	a.isRefused("opwright run bundle --install-mode MultiNamespace=a,b "+first+on, "--install-mode")

	a.sees("opwright run bundle --security-context-config restricted "+first+on, "Subscription "+w.ns+"/shop-v1-0-0-sub", "OLM has installed shop.v1.0.0")
	a.isRefused("opwright run bundle "+first+on, "bundle-upgrade")
	a.sees("opwright run bundle-upgrade "+second+on, "OLM has installed shop.v1.1.0")
	w.equal("the number of pods", len(w.list("Pod", "")), 1)
	a.isRefused("opwright run bundle-upgrade "+broken+on, "InstallCheckFailed: install timeout")
	a.isRefused("opwright olm uninstall"+on, "would go with OLM")

	w.create("{apiVersion: shop.example.com/v1, kind: Cart, metadata: {name: precious}}")
	a.sees("opwright cleanup shop"+on, "stays, because it has 1 objects")
	w.equal("what is left", count("Subscription")+count("ClusterServiceVersion")+count("CatalogSource"), 0)
	w.until("the catalog's pod goes", func() bool {
		return len(w.list("Pod", ""))+len(w.list("ConfigMap", "opwright.io/run-v1"))+count("InstallPlan") == 0
	})
	a.sees("opwright run bundle "+first+on+" && opwright cleanup shop --delete-crds"+on, "stays, because it was there before")
	w.delete("CustomResourceDefinition carts.shop.example.com")
	w.goes("CustomResourceDefinition carts.shop.example.com")
	w.until("the catalog goes", func() bool { return len(w.list("ConfigMap", "opwright.io/run-v1"))+count("InstallPlan") == 0 })
	a.sees("opwright run bundle "+first+on+" && opwright cleanup shop"+on, "Deleted CustomResourceDefinition carts", "Deleted OperatorGroup")
	w.until("the catalog goes", func() bool { return len(w.list("ConfigMap", "opwright.io/run-v1")) == 0 })

	w.create(`{apiVersion: operators.coreos.com/v1alpha1, kind: CatalogSource, metadata: {name: shared}, spec: {sourceType: grpc}}
---
{apiVersion: operators.coreos.com/v1alpha1, kind: Subscription, metadata: {name: theirs}, spec: {name: shop, source: shared, sourceNamespace: $NS}}`)
	a.sees("opwright cleanup shop"+on+"; opwright cleanup nothing"+on, "was not made by `run`", "no Subscription")
	w.equal("what is left", count("Subscription")+count("CatalogSource"), 2)
	a.run("opwright generate packagemanifests --package other -v 1.0.0 --deploy-dir ../awkward.yaml")
	a.isRefused("opwright run pm --version 1.0.0 --timeout 3s"+on, "gave up waiting for")
	a.run("opwright cleanup other" + on + " && opwright olm uninstall" + on)
	a.isRefused("opwright olm status"+on, "has no OLM")
}

// The API server is real. Only the kubelet behind it is a stand-in.
func TestScorecardRunsOwnImagesAsPods(t *testing.T) {
	w, a := newWorldWithoutRole(t), newAuthor(t)
	w.patch("Namespace $NS", "{metadata: {labels: {pod-security.kubernetes.io/enforce: restricted}}}")
	kubelet := http.NewServeMux()
	kubelet.HandleFunc("/containerLogs/", func(reply http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprint(reply, `{"results": [{"name": "mine", "state": "pass"}]}`)
	})
	kubelet.Handle("/exec/", websocket.Server{Handler: func(conn *websocket.Conn) {
		stored := bytes.NewBufferString("\x01")
		archive := tar.NewWriter(stored)
		_ = archive.WriteHeader(&tar.Header{Name: "../../result.txt", Size: 4})
		_, _ = archive.Write([]byte("kept"))
		_ = archive.Close()
		_ = websocket.Message.Send(conn, stored.Bytes())
		_ = websocket.Message.Send(conn, []byte("\x03"+`{"status":"Success"}`))
		_ = conn.Close()
	}})
	server := httptest.NewTLSServer(kubelet)
	defer server.Close()
	w.create(fmt.Sprintf(`{apiVersion: v1, kind: Node, metadata: {name: $NS}, status: {
	  addresses: [{type: InternalIP, address: 127.0.0.1}], daemonEndpoints: {kubeletEndpoint: {Port: %d}}}}`, server.Listener.Addr().(*net.TCPAddr).Port))
	meanwhile(t, func(ctx context.Context) {
		pods, _ := plane.Core.Pods(w.ns).List(ctx, metav1.ListOptions{})
		for _, pod := range pods.Items {
			_ = plane.Core.Pods(w.ns).Bind(ctx, &corev1.Binding{ObjectMeta: pod.ObjectMeta, Target: corev1.ObjectReference{Name: w.ns}}, metav1.CreateOptions{})
		}
	})
	a.run(generateShop + " < " + root + `/test/e2e/testdata/olm/operator.yaml
echo '{apiVersion: scorecard.operatorframework.io/v1alpha3, kind: Configuration, storage: {spec: {mountPath: {path: /out}}},
  stages: [{tests: [{image: example.com/mine:1, labels: {suite: custom, test: mine}}]}]}' > config.yaml`)
	command := "opwright scorecard bundle -c config.yaml --kubeconfig " + plane.Kubeconfig + " -n " + w.ns
	a.isRefused(command, "violates PodSecurity")
	a.sees(command+" --pod-security restricted -w 1m && cat test-output/custom/mine/result.txt", "Name: mine", "State: pass", "kept")
	w.equal("the pods left", len(w.list("Pod", "")), 0)
}
