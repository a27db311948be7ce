package controller

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

var createdAt = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
	Name: "resource_created_at_seconds",
	Help: "When each watched resource was created.",
}, []string{"name", "namespace", "group", "version", "kind"})

var shardsHeld = promauto.With(metrics.Registry).NewGauge(prometheus.GaugeOpts{
	Name: "opwright_shards",
	Help: "Shards that this replica works on. Without --shards, 1 if it works at all.",
})
