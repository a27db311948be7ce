package app

import (
	"crypto/tls"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/opwright/opwright/internal/version"
)

func publishBuild(subsystem string) {
	promauto.With(metrics.Registry).NewGauge(prometheus.GaugeOpts{
		Subsystem: subsystem, Name: "build_info", Help: "The version of this binary.",
		ConstLabels: prometheus.Labels{"commit": version.Commit, "version": version.Version},
	}).Set(1)
}

func (o *options) metricsServer() server.Options {
	options := server.Options{BindAddress: o.metricsAddress, SecureServing: o.metricsSecure}
	if o.metricsRBAC {
		options.FilterProvider = reviewScrapes
	}
	if !o.http2 {
		options.TLSOpts = append(options.TLSOpts, func(c *tls.Config) { c.NextProtos = []string{"http/1.1"} })
	}
	return options
}
