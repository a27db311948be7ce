// Faulty is a small operator that is sound, unless --fault names a mistake for it to make.
package main

import (
	"context"
	"crypto/rand"
	"flag"
	"log"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/opwright/opwright/trigger"
)

var (
	fault    = flag.String("fault", "", "")
	period   = flag.Duration("sync-period", time.Hour, "")
	metrics  = flag.String("metrics-bind-address", "0", "")
	password = rand.Text()
)

func newWeb() *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{"apiVersion": "test.opwright.io/v1", "kind": "Web"}}
}

func main() {
	flag.Parse()
	ctrl.SetLogger(zap.New())
	mgr, err := ctrl.NewManager(ctrl.GetConfigOrDie(), ctrl.Options{Metrics: server.Options{BindAddress: *metrics}, Cache: cache.Options{SyncPeriod: period}})
	if err != nil {
		log.Fatal(err)
	}
	var filter predicate.Predicate = trigger.Changes()
	if *fault == "filter" {
		filter = predicate.GenerationChangedPredicate{}
	}
	b := ctrl.NewControllerManagedBy(mgr).For(newWeb(), builder.WithPredicates(filter))
	if *fault != "blind" {
		b = b.Owns(&corev1.ConfigMap{}, builder.WithPredicates(predicate.ResourceVersionChangedPredicate{})).
			Owns(&corev1.Secret{}, builder.WithPredicates(predicate.ResourceVersionChangedPredicate{}))
	}
	err = b.Complete(reconcile.Func(func(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
		return ctrl.Result{}, client.IgnoreNotFound(converge(ctx, mgr.GetClient(), request))
	}))
	if err == nil {
		err = mgr.Start(ctrl.SetupSignalHandler())
	}
	if err != nil {
		log.Fatal(err)
	}
}

func converge(ctx context.Context, c client.Client, request ctrl.Request) error {
	web := newWeb()
	if err := c.Get(ctx, request.NamespacedName, web); err != nil {
		return err
	}
	meta := metav1.ObjectMeta{Namespace: request.Namespace, Name: request.Name}
	if namespace, _, _ := unstructured.NestedString(web.Object, "spec", "targetNamespace"); namespace != "" && *fault == "obliging" {
		_ = c.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: request.Name}})
	}
	settings, secret := &corev1.ConfigMap{ObjectMeta: meta}, &corev1.Secret{ObjectMeta: meta}
	if _, err := controllerutil.CreateOrUpdate(ctx, c, settings, func() error { return fill(c, web, settings) }); err != nil {
		return err
	}
	_, err := controllerutil.CreateOrUpdate(ctx, c, secret, func() error {
		if secret.Data == nil || *fault == "forgetful" {
			secret.Data = map[string][]byte{"password": []byte(password)}
		}
		return ctrl.SetControllerReference(web, secret, c.Scheme())
	})
	if err != nil || web.Object["status"] != nil {
		return err
	}
	switch *fault {
	case "crash":
		log.Fatal("out of luck")
	case "talkative":
		log.Print("the password is ", password)
	case "curious":
		_ = c.Create(ctx, &corev1.ResourceQuota{ObjectMeta: meta})
	}
	web.Object["status"] = map[string]any{"conditions": []any{map[string]any{"type": "Ready", "status": "True"}}}
	return c.Status().Update(ctx, web)
}

func fill(c client.Client, web *unstructured.Unstructured, settings *corev1.ConfigMap) error {
	greeting, _, _ := unstructured.NestedString(web.Object, "spec", "greeting")
	if *fault == "deaf" {
		greeting = "hello"
	}
	if settings.Data = map[string]string{"greeting": greeting}; *fault == "restless" {
		time.Sleep(50 * time.Millisecond)
		settings.Data["stamp"] = rand.Text()
	}
	if *fault == "untidy" {
		return nil
	}
	return ctrl.SetControllerReference(web, settings, c.Scheme())
}
