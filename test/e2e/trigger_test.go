package e2e

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/config"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/opwright/opwright/trigger"
)

// compareFilters counts the reconciles of two controllers for Secrets, which share one manager.
func (w *world) compareFilters(period time.Duration) (stock, ours *atomic.Int32) {
	ctrl.SetLogger(logr.Discard())
	manager, err := ctrl.NewManager(plane.Config, ctrl.Options{
		Cache:      cache.Options{SyncPeriod: &period, DefaultNamespaces: map[string]cache.Config{w.ns: {}}},
		Metrics:    metrics.Options{BindAddress: "0"},
		Controller: config.Controller{SkipNameValidation: new(true)},
	})
	w.must(err)
	count := func(filter predicate.Predicate) *atomic.Int32 {
		var reconciles atomic.Int32
		w.must(ctrl.NewControllerManagedBy(manager).For(&corev1.Secret{}, builder.WithPredicates(filter)).
			Complete(reconcile.Func(func(context.Context, ctrl.Request) (ctrl.Result, error) {
				reconciles.Add(1)
				return ctrl.Result{}, nil
			})))
		return &reconciles
	}
	stock, ours = count(predicate.GenerationChangedPredicate{}), count(trigger.Changes())
	go func() { _ = manager.Start(w.Context()) }()
	w.create("{apiVersion: v1, kind: Secret, metadata: {name: watched}}")
	w.until("both have reconciled", func() bool { return stock.Load() > 0 && ours.Load() > 0 })
	return stock, ours
}

func TestTriggerLetsSyncPeriodThrough(t *testing.T) {
	w := newWorldWithoutRole(t)
	stock, ours := w.compareFilters(time.Second)
	w.until("three periods have fired", func() bool { return ours.Load() >= 4 })
	w.equal("the stock predicate's reconciles", stock.Load(), 1)
}

func TestTriggerSeesEditsWithoutAGeneration(t *testing.T) {
	w := newWorldWithoutRole(t)
	stock, ours := w.compareFilters(time.Hour)
	w.patch("Secret watched", "{stringData: {password: new}}")
	w.until("the edit is reconciled", func() bool { return ours.Load() == 2 })
	w.equal("the stock predicate's reconciles", stock.Load(), 1)
}
