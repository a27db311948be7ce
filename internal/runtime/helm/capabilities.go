package helm

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/go-logr/logr"
	"helm.sh/helm/v4/pkg/chart/common"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"

	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/cluster"
)

const (
	// freshEnough is how old the capabilities may be for an install or an upgrade.
	freshEnough = 2 * time.Second
	// A new Kubernetes version sends no event, nor does a new CRD to a role that cannot watch them.
	rediscoverEvery = 10 * time.Minute
)

// capabilities is the cluster's version and APIs. Nothing is asked until a chart needs them.
type capabilities struct {
	client *cluster.Client

	mu          sync.Mutex
	ctx         context.Context // of the operator
	current     *clusterFacts
	at          time.Time
	subscribers []func()
}

type clusterFacts struct {
	*common.Capabilities
	digest string
}

// servesKindOf reports whether the kind of a group/version/Kind is served, in any version.
func (f *clusterFacts) servesKindOf(api string) bool {
	group, kind := api[:strings.IndexByte(api, '/')+1], api[strings.LastIndexByte(api, '/'):]
	return slices.ContainsFunc(f.APIVersions, func(served string) bool {
		return strings.HasPrefix(served, group) && strings.HasSuffix(served, kind)
	})
}

func (c *capabilities) subscribe(ctx context.Context, changed func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ctx, c.subscribers = ctx, append(c.subscribers, changed)
}

// get returns what was discovered no longer than maxAge ago.
func (c *capabilities) get(maxAge time.Duration) (*clusterFacts, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current != nil && time.Since(c.at) < maxAge {
		return c.current, nil
	}
	found, err := c.discover()
	if err != nil {
		return nil, fmt.Errorf("discovering the cluster's APIs: %w", err)
	}
	// A preview has no subscriber, and follows nothing.
	if c.current == nil && len(c.subscribers) > 0 {
		go c.follow(c.ctx)
	} else if c.current != nil && c.current.digest != found.digest {
		for _, changed := range c.subscribers {
			changed()
		}
	}
	c.current, c.at = found, time.Now()
	return found, nil
}

func (c *capabilities) discover() (*clusterFacts, error) {
	server, err := c.client.Discovery.ServerVersion()
	if err != nil {
		return nil, err
	}
	version, err := common.ParseKubeVersion(server.GitVersion)
	if err != nil {
		return nil, err
	}
	version.Major, version.Minor = server.Major, server.Minor
	_, lists, err := c.client.Discovery.ServerGroupsAndResources()
	failed, partial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !partial {
		return nil, err
	}
	var apis []string
	for _, list := range lists {
		apis = append(apis, list.GroupVersion)
		for _, resource := range list.APIResources {
			apis = append(apis, list.GroupVersion+"/"+resource.Kind)
		}
	}
	// An aggregated API that is down for a moment has not gone away.
	for groupVersion := range failed {
		apis = append(apis, groupVersion.String())
		for i := 0; c.current != nil && i < len(c.current.APIVersions); i++ {
			if api := c.current.APIVersions[i]; strings.HasPrefix(api, groupVersion.String()+"/") {
				apis = append(apis, api)
			}
		}
	}
	apis = slices.Compact(slices.Sorted(slices.Values(apis)))
	return &clusterFacts{
		&common.Capabilities{KubeVersion: *version, APIVersions: apis, HelmVersion: common.DefaultCapabilities.HelmVersion},
		strconv.FormatUint(xxhash.Sum64String(version.Version+strings.Join(apis, " ")), 16),
	}, nil
}

func (c *capabilities) follow(ctx context.Context) {
	timer := time.NewTimer(rediscoverEvery)
	crds := cluster.NewMirror(cluster.Hooks[struct{}]{
		Reduce: func(*unstructured.Unstructured) *struct{} { return &struct{}{} },
		// Discovery trails a CRD by a moment, and CRDs tend to come in batches.
		Changed: func(types.NamespacedName, *struct{}, *struct{}) { timer.Reset(time.Second) },
		Health:  func() {},
	})
	for watching := false; ; {
		if !watching && c.mayWatchCRDs(ctx) {
			watching = true
			go crds.Run(ctx, c.client, cluster.Source{Ref: kube.Ref{APIVersion: "apiextensions.k8s.io/v1", Kind: kube.CRDKind}, MetadataOnly: true})
		}
		select {
		case <-ctx.Done():
			return
		case <-timer.C:
		}
		timer.Reset(rediscoverEvery)
		if _, err := c.get(0); err != nil {
			logr.FromContextOrDiscard(ctx).Info("Going on with the APIs found earlier", "error", err.Error())
		}
	}
}

// mayWatchCRDs asks first, since most existing roles do not allow it and a refusal would show in audit logs.
func (c *capabilities) mayWatchCRDs(ctx context.Context) bool {
	allowed, _ := c.client.May(ctx, authorizationv1.ResourceAttributes{Verb: "watch", Group: "apiextensions.k8s.io", Resource: "customresourcedefinitions"})
	return allowed
}
