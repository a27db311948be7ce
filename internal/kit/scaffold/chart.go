package scaffold

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/pflag"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	helmcli "helm.sh/helm/v4/pkg/cli"
	"helm.sh/helm/v4/pkg/downloader"
	"helm.sh/helm/v4/pkg/getter"
	"helm.sh/helm/v4/pkg/registry"
	repo "helm.sh/helm/v4/pkg/repo/v1"
	"sigs.k8s.io/kubebuilder/v4/pkg/model/resource"

	"github.com/opwright/opwright/internal/chart"
	"github.com/opwright/opwright/internal/fsutil"
)

const chartsFolder = "helm-charts"

// chartSource is where a new API's chart comes from.
type chartSource struct {
	reference, repository, version string
	plainHTTP                      bool

	loaded *helmchart.Chart
}

func (c *chartSource) bind(flags *pflag.FlagSet) {
	own := pflag.NewFlagSet("", pflag.ContinueOnError)
	own.StringVar(&c.reference, "helm-chart", "", "a folder, an archive, a URL, repo/name or an oci:// reference (default: Helm's starter chart)")
	own.StringVar(&c.repository, "helm-chart-repo", "", "URL of the repository that has the chart")
	own.StringVar(&c.version, "helm-chart-version", "", "the chart's version (default: the latest)")
	own.BoolVar(&c.plainHTTP, "plain-http", false, "reach an OCI registry without TLS")
	offer(flags, own, "Helm")
}

// fetch loads the chart with its dependencies, and names the API after it where the flags do not.
func (c *chartSource) fetch(gvk *resource.GVK) error {
	if c.reference == "" {
		if c.repository+c.version != "" {
			return errors.New("--helm-chart-repo and --helm-chart-version need --helm-chart")
		}
		return nil
	}
	scratch, err := os.MkdirTemp("", "opwright-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if c.loaded, err = c.load(scratch); err != nil {
		return fmt.Errorf("getting the chart %s: %w", c.reference, err)
	}
	var kind strings.Builder
	for _, word := range regexp.MustCompile(`[A-Za-z0-9]+`).FindAllString(c.loaded.Name(), -1) {
		kind.WriteString(strings.ToUpper(word[:1]) + word[1:])
	}
	gvk.Group, gvk.Version, gvk.Kind = cmp.Or(gvk.Group, "charts"), cmp.Or(gvk.Version, "v1alpha1"), cmp.Or(gvk.Kind, kind.String())
	return nil
}

func (c *chartSource) load(scratch string) (*helmchart.Chart, error) {
	path := c.reference
	if !fsutil.Exists(path) || c.repository != "" {
		if filepath.IsAbs(path) || strings.HasPrefix(path, ".") || c.repository == "" && !strings.Contains(path, "/") {
			return nil, errors.New("there is no such file or folder, and a chart in a repository is repo/name or needs --helm-chart-repo")
		}
		var err error
		if path, err = c.download(scratch); err != nil {
			return nil, err
		}
	}
	if _, err := chart.Load(path); err != nil {
		return nil, err
	}
	loaded, err := chart.Read(path)
	if err != nil || len(chart.MissingDependencies(loaded)) == 0 {
		return loaded, err
	}
	return c.withDependencies(loaded, path, scratch)
}

// downloader uses the helm CLI's repositories and registry logins.
func (c *chartSource) downloader(scratch string) (*downloader.ChartDownloader, error) {
	settings := helmcli.New()
	options := []registry.ClientOption{registry.ClientOptCredentialsFile(settings.RegistryConfig), registry.ClientOptWriter(io.Discard)}
	if c.plainHTTP {
		options = append(options, registry.ClientOptPlainHTTP())
	}
	client, err := registry.NewClient(options...)
	return &downloader.ChartDownloader{
		Out: os.Stderr, Getters: getter.Getters(), RegistryClient: client, ContentCache: filepath.Join(scratch, "cache"),
		Options:          []getter.Option{getter.WithRegistryClient(client), getter.WithPlainHTTP(c.plainHTTP)},
		RepositoryConfig: settings.RepositoryConfig, RepositoryCache: settings.RepositoryCache,
	}, err
}

func (c *chartSource) download(scratch string) (string, error) {
	fmt.Fprintln(os.Stderr, "Downloading", c.reference)
	d, err := c.downloader(scratch)
	reference := c.reference
	if err == nil && c.repository != "" {
		reference, err = repo.FindChartInRepoURL(c.repository, c.reference, d.Getters, repo.WithChartVersion(c.version))
	}
	if err != nil {
		return "", err
	}
	path, _, err := d.DownloadTo(reference, c.version, scratch)
	return path, err
}

// withDependencies does `helm dependency build` in a copy, so that the user's folder stays as it is.
func (c *chartSource) withDependencies(loaded *helmchart.Chart, path, scratch string) (*helmchart.Chart, error) {
	for _, dependency := range loaded.Metadata.Dependencies {
		if strings.HasPrefix(dependency.Repository, "file://") {
			return nil, fmt.Errorf("it depends on the folder %s: run `helm dependency build %s` first", dependency.Repository, path)
		}
	}
	folder := filepath.Join(scratch, "chart")
	d, err := c.downloader(scratch)
	if err = errors.Join(err, fsutil.Write(folder, filesOf(loaded))); err != nil {
		return nil, err
	}
	manager := downloader.Manager{
		Out: os.Stderr, ChartPath: folder, Getters: d.Getters, RegistryClient: d.RegistryClient,
		RepositoryConfig: d.RepositoryConfig, RepositoryCache: d.RepositoryCache, ContentCache: d.ContentCache,
	}
	if err := manager.Build(); err != nil {
		return nil, fmt.Errorf("fetching its dependencies: %w", err)
	}
	return chart.Read(folder)
}

func filesOf(chart *helmchart.Chart) map[string][]byte {
	tree := map[string][]byte{}
	for _, file := range chart.Raw {
		tree[file.Name] = file.Data
	}
	return tree
}

var documentMarker = regexp.MustCompile(`(?m)^(---|\.\.\.|%YAML.*)\s*(#.*)?$`)

// write returns the keys of the API's watch, and the text of its sample's spec.
func (c *chartSource) write(api *resource.Resource, force bool) (keys []string, spec string, err error) {
	if c.loaded == nil {
		if c.loaded, err = starterChart(strings.ToLower(api.Kind)); err != nil {
			return nil, "", err
		}
	}
	folder, tree := filepath.Join(chartsFolder, c.loaded.Name()), filesOf(c.loaded)
	spec = documentMarker.ReplaceAllString(strings.TrimPrefix(string(tree["values.yaml"]), "\ufeff"), "")
	return []string{"  chart: " + folder}, "# The chart's defaults. Keep only what you change.\n" + spec, place(folder, c.reference, tree, force)
}

func starterChart(name string) (*helmchart.Chart, error) {
	scratch, err := os.MkdirTemp("", "opwright-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	path, err := chartutil.Create(name, scratch)
	if err != nil {
		return nil, err
	}
	return chart.Read(path)
}
