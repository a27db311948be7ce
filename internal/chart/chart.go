package chart

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"helm.sh/helm/v4/pkg/chart/common"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"

	"k8s.io/utils/lru"

	"github.com/opwright/opwright/internal/chart/generated"
)

// Chart is a loaded chart. It never changes, so all resources share it.
type Chart struct {
	Name, Version string
	// Digest stands for the content of all its files.
	Digest string
	Sites  generated.Sites
	// ReadsCluster says that it checks the cluster's version or APIs, or brings CRDs.
	ReadsCluster bool

	// marked is what is rendered. Its templates have the calls that lookups and generated values need.
	marked *helmchart.Chart
	// templates are the top chart's own, as its author wrote them.
	templates []*common.File
	// stored has the chart as a record holds it, by the subcharts that are on.
	stored  *lru.Cache
	schemas schemas
	// crdAPIs has, by file, the APIs of each object under crds/, so that a large one is parsed only to be created.
	crdAPIs sync.Map
}

// Load reads a folder or an archive.
func Load(location string) (*Chart, error) {
	loaded, err := Read(location)
	if err == nil {
		err = checkInstallable(loaded)
	}
	if err != nil {
		return nil, fmt.Errorf("loading the chart %s: %w", location, err)
	}
	c := &Chart{Name: loaded.Name(), Version: loaded.Metadata.Version, Digest: digest(loaded), marked: loaded}
	c.templates, c.stored = slices.Clone(loaded.Templates), lru.New(storedVariants)
	c.prepare(loaded)
	return c, nil
}

func checkInstallable(chart *helmchart.Chart) error {
	if chart.Metadata.Type == "library" {
		return fmt.Errorf("%s is a library chart, which cannot be installed", chart.Name())
	}
	return nil
}

// MissingDependencies names those that Chart.yaml declares and charts/ lacks. As under Helm, only the top chart's count.
func MissingDependencies(chart *helmchart.Chart) (names []string) {
	for _, wanted := range chart.Metadata.Dependencies {
		if !slices.ContainsFunc(chart.Dependencies(), func(have *helmchart.Chart) bool { return have.Name() == wanted.Name }) {
			names = append(names, wanted.Name)
		}
	}
	return names
}

func digest(chart *helmchart.Chart) string {
	sum := sha256.New()
	byName := func(a, b *common.File) int { return strings.Compare(a.Name, b.Name) }
	for _, file := range slices.SortedFunc(slices.Values(chart.Raw), byName) {
		_, _ = fmt.Fprintf(sum, "%q %d ", file.Name, len(file.Data))
		sum.Write(file.Data)
	}
	return hex.EncodeToString(sum.Sum(nil))
}

func (c *Chart) prepare(chart *helmchart.Chart) {
	c.ReadsCluster = c.ReadsCluster || chart.Metadata.KubeVersion != "" || len(chart.CRDObjects()) > 0 ||
		slices.ContainsFunc(chart.Raw, func(f *common.File) bool { return MentionsCluster(f.Data) })
	chart.Raw = nil
	for i, template := range chart.Templates {
		name := path.Join(chart.ChartFullPath(), template.Name)
		// Sites come first: what identifies them is stored, and must not depend on the other marks.
		marked := markCalls(c.Sites.Mark(name, string(template.Data)))
		chart.Templates[i] = &common.File{Name: template.Name, Data: []byte(marked)}
	}
	for _, dependency := range chart.Metadata.Dependencies {
		c.Sites.AddSubchart(cmp.Or(dependency.Alias, dependency.Name))
	}
	subcharts := slices.SortedStableFunc(slices.Values(chart.Dependencies()), func(a, b *helmchart.Chart) int {
		return strings.Compare(a.Name()+" "+a.Metadata.Version, b.Name()+" "+b.Metadata.Version)
	})
	// Sites are numbered in this order, which must be the same at each start.
	for _, subchart := range subcharts {
		declares := func(d *helmchart.Dependency) bool { return d.Name == subchart.Name() }
		if !slices.ContainsFunc(chart.Metadata.Dependencies, declares) {
			c.Sites.AddSubchart(subchart.Name())
		}
		c.prepare(subchart)
	}
}

// clone copies what Helm changes while it works out which subcharts are on.
func clone(chart *helmchart.Chart) *helmchart.Chart {
	copied, metadata := *chart, *chart.Metadata
	copied.Metadata, metadata.Dependencies = &metadata, slices.Clone(metadata.Dependencies)
	for i, dependency := range metadata.Dependencies {
		metadata.Dependencies[i] = new(*dependency)
	}
	copied.SetDependencies()
	for _, subchart := range chart.Dependencies() {
		copied.AddDependency(clone(subchart))
	}
	return &copied
}

// MentionsCluster reports whether text, as a template, might read the cluster's capabilities.
func MentionsCluster(text []byte) bool { return bytes.Contains(text, []byte("Capabilities")) }
