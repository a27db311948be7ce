package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/cluster"
	"github.com/opwright/opwright/internal/kube/status"
)

// app is one resource, and what must hold of its objects whatever happens. The chart and the role make the same ones.
type app struct {
	*world
	name     string
	greeting string
	port     int
	extra    bool
	// uids are those of its lasting objects when it was first ready.
	uids string

	mu        sync.Mutex
	passwords sets.Set[string]
}

// newApp creates the resource, and watches for every password that its Secret ever has.
func (w *world) newApp(name string) *app {
	a := &app{world: w, name: name, greeting: "one", port: 80, extra: true, passwords: sets.New[string]()}
	mirror := cluster.NewMirror(cluster.Hooks[struct{}]{
		Reduce: func(secret *unstructured.Unstructured) *struct{} {
			a.mu.Lock()
			defer a.mu.Unlock()
			a.passwords.Insert(text(secret, "data", "password"))
			return &struct{}{}
		},
		Changed: func(types.NamespacedName, *struct{}, *struct{}) {}, Health: func() {},
	})
	go mirror.Run(w.Context(), plane.Client, cluster.Source{Ref: w.ref("Secret " + name)})
	_, err := mirror.Await(w.Context(), *patience)
	w.must(err)
	w.web(name, a.spec())
	return a
}

func (w *world) install(name string) *app {
	w.Helper()
	a := w.newApp(name)
	a.converges()
	return a
}

func (a *app) spec() string {
	return fmt.Sprintf("{greeting: %s, port: %d, extra: %t}", a.greeting, a.port, a.extra)
}

func (a *app) own(kind string) *unstructured.Unstructured { return a.get(kind + " " + a.name) }

func (a *app) greet(greeting string) {
	a.Helper()
	a.greeting = greeting
	a.patch("Web "+a.name, "{spec: %s}", a.spec())
}

func (a *app) tamper() { a.patch("ConfigMap "+a.name, "{data: {greeting: tampered}}") }

// readiness is the Ready condition, if it speaks of the current spec.
func readiness(web *unstructured.Unstructured) status.Condition {
	if web == nil || text(web, "status", "observedGeneration") != text(web, "metadata", "generation") {
		return status.Condition{Message: "the status is behind"}
	}
	return status.Find(web, "Ready")
}

func isReady(web *unstructured.Unstructured) error {
	ready := readiness(web)
	return expect(fmt.Sprintf("Ready (%s)", ready.Message), ready.Status, "True")
}

// converges waits until no change is missed, and checks that nothing was lost on the way.
func (a *app) converges() {
	a.Helper()
	a.until(func() error {
		if err := isReady(a.own("Web")); err != nil {
			return err
		}
		return a.runs(a.greeting, a.port)
	})
	a.isIntact()
}

func (a *app) runs(greeting string, port int) error {
	return errors.Join(
		expect("the greeting", text(a.own("ConfigMap"), "data", "greeting"), greeting),
		expect("the greeting outside", text(a.own("PriorityClass"), "description"), greeting),
		expect("the port being set", strings.Contains(text(a.own("Service"), "spec", "ports"), fmt.Sprint("port:", port, " ")), true),
		expect("the extra being there", a.get("ConfigMap "+a.name+"-extra") != nil, a.extra),
		expect("the Secret being there", a.own("Secret") != nil, true),
		a.hasOneRelease(),
	)
}

func (a *app) hasOneRelease() error {
	if a.runtime != helm {
		return nil
	}
	var open []string
	for _, record := range a.list("Secret", "owner=helm,status notin (superseded,failed),name="+a.name) {
		open = append(open, record.GetLabels()["status"])
	}
	return expect("the state of the records", open, "[deployed]")
}

func (a *app) isIntact() {
	a.Helper()
	var uids string
	for _, kind := range []string{"Secret", "ConfigMap", "Service", "PriorityClass"} {
		uids += kind + "=" + text(a.own(kind), "metadata", "uid") + " "
	}
	a.uids = cmp.Or(a.uids, uids)
	a.must(expect("the identity of the live objects", uids, a.uids))
	password := text(a.own("Secret"), "data", "password")
	a.mu.Lock()
	defer a.mu.Unlock()
	a.must(expect("the number of passwords", a.passwords.Insert(password).Len(), 1))
}

// fails waits until a failure is reported.
func (a *app) fails(cause string) {
	a.Helper()
	a.until(func() error {
		ready := readiness(a.own("Web"))
		return expect(fmt.Sprintf("Ready (%s) naming %q", ready.Message, cause), ready.Status == "False" && strings.Contains(ready.Message, cause), true)
	})
}

// goes waits until no finalizer is stuck and nothing is orphaned.
func (a *app) goes() {
	a.Helper()
	a.until(func() error {
		if web := a.own("Web"); web != nil {
			return fmt.Errorf("the resource is held by %v: %s", web.GetFinalizers(), status.Find(web, "Ready").Message)
		}
		left := expect("the PriorityClass being there", a.own("PriorityClass") != nil, false)
		for _, kind := range []string{"Secret", "ConfigMap", "Service", "Job"} {
			for _, object := range a.list(kind, "") {
				if name := object.GetName(); name == a.name || strings.HasPrefix(name, a.name+"-") || object.GetLabels()["name"] == a.name {
					left = errors.Join(left, fmt.Errorf("%s is orphaned", kube.RefTo(object)))
				}
			}
		}
		return left
	})
}

// survives checks, after a fault, that the operator still does all of its job.
func (a *app) survives() {
	a.Helper()
	a.converges()
	a.tamper()
	a.converges()
	a.delete("Web " + a.name)
	a.goes()
	for _, r := range a.replicas {
		a.until(r.tidy)
	}
}
