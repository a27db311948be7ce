// Package ansible is the backend that runs a role or a playbook for each resource.
package ansible

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/opwright/opwright/internal/format/watches"
	"github.com/opwright/opwright/internal/runtime/ansible/proxy"
	"github.com/opwright/opwright/internal/runtime/ansible/worker"
	"github.com/opwright/opwright/internal/runtime/app"
	"github.com/opwright/opwright/internal/runtime/controller"
	"github.com/opwright/opwright/internal/runtime/slots"
)

// The port that the real operator_sdk.util posts metrics to.
const utilMetricsPort = 5050

// shared is what all kinds use.
type shared struct {
	*flags
	app.Connection
	worker    *worker.Worker
	proxy     *proxy.Server
	files     *files
	folders   resourceFolders
	artifacts *artifacts
	limits    slots.Limits
	pool      *slots.Pool
}

// Runtime is the ansible-operator program.
func Runtime() app.Runtime {
	f := &flags{}
	return app.Runtime{
		Name: "ansible-operator", Summary: "Run Ansible roles and playbooks as a Kubernetes operator",
		Period: 10 * time.Hour, MetricsAddress: ":8443", ProbeAddress: ":6789", Flags: f.bind, ReadsOwnWrites: true,
		Load: func(path string) (app.Start, []string, error) {
			entries, warnings, err := watches.Load(path, format(f.search))
			return func(ctx context.Context, c app.Connection) ([]controller.Kind, func(), error) {
				s := &shared{flags: f, Connection: c}
				kinds, err := s.start(ctx, entries)
				return kinds, s.stop, err
			}, warnings, errors.Join(err, f.complete())
		},
	}
}

func (s *shared) start(ctx context.Context, entries []watches.Entry[settings]) (kinds []controller.Kind, err error) {
	if s.files, err = openFiles(); err != nil {
		return nil, err
	}
	s.folders = resourceFolders(filepath.Join(s.files.root, "runner"))
	s.artifacts = &artifacts{folders: s.folders}
	if err := s.startWorker(ctx, entries); err != nil {
		return nil, err
	}
	if err := s.startProxy(ctx); err != nil {
		return nil, err
	}
	var watched []schema.GroupKind
	asked := 0
	for _, entry := range entries {
		watched, asked = append(watched, entry.GroupKind()), max(asked, s.workers(entry.GroupVersionKind))
	}
	s.limits = s.capacity(asked, len(entries))
	s.pool = slots.NewPool(s.limits)
	for _, entry := range entries {
		entry.Settings.variables.Kinds = watched
		s.folders.releaseAll(ctx, s.Client, entry.GroupVersionKind)
		kinds = append(kinds, s.newKind(entry))
	}
	logr.FromContextOrDiscard(ctx).Info("Ansible is ready", "version", s.worker.Version, "warm", s.worker.Warm,
		"runsAtOnce", s.limits.Usual, "runsAtMost", s.limits.Most)
	return kinds, nil
}

func (s *shared) startWorker(ctx context.Context, entries []watches.Entry[settings]) (err error) {
	settings := worker.Settings{
		Home: s.files.home, Warm: s.warm, Shortcuts: s.shortcuts(),
		ProjectFolders: append(absoluteList(s.search.roles), absolute(".")),
		// Facts must not outlive their run.
		Environment: append(s.search.environment(), "ANSIBLE_CACHE_PLUGIN=memory", "ANSIBLE_RETRY_FILES_ENABLED=False",
			"ANSIBLE_HOST_KEY_CHECKING="+cmp.Or(os.Getenv("ANSIBLE_HOST_KEY_CHECKING"), "False")),
	}
	for _, entry := range entries {
		for _, c := range []content{entry.Settings.content, entry.Settings.finalizer.content} {
			settings.ProjectFolders = append(settings.ProjectFolders, filepath.Dir(cmp.Or(c.playbook, c.role)))
			if c.playbook != "" {
				settings.PlaybookFolders = append(settings.PlaybookFolders, filepath.Dir(c.playbook))
			}
		}
	}
	settings.ProjectFolders = slices.Compact(slices.Sorted(slices.Values(settings.ProjectFolders)))
	started, err := worker.Start(ctx, settings)
	if err != nil {
		return err
	}
	s.worker = started
	showMismatches(started.Mismatched)
	for _, warning := range s.worker.Warnings {
		logr.FromContextOrDiscard(ctx).Info("Warning: " + warning)
	}
	return nil
}

func (s *shared) startProxy(ctx context.Context) (err error) {
	metrics := &userMetrics{}
	s.proxy, err = proxy.Start(s.Config, s.Client, s.proxyPort, metrics)
	// Runs learn the port from their kubeconfig, so two operators on one machine need no flag.
	if errors.Is(err, syscall.EADDRINUSE) && !s.set.Changed("proxy-port") {
		s.proxy, err = proxy.Start(s.Config, s.Client, 0, metrics)
	}
	if err != nil {
		return fmt.Errorf("starting the API proxy, choose another --proxy-port: %w", err)
	}
	if s.worker.HasUtil {
		if err := s.proxy.ServeMetrics(utilMetricsPort); err != nil {
			logr.FromContextOrDiscard(ctx).Info("Warning: osdk_metric tasks will fail: " + err.Error())
		}
	}
	return nil
}

func (s *shared) stop() {
	if s.proxy != nil {
		s.proxy.Stop()
	}
	if s.worker != nil {
		s.worker.Stop()
	}
	if s.files != nil {
		s.files.close()
	}
}
