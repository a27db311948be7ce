package check

import (
	"cmp"
	"context"
	"encoding/json"
	"iter"
	"regexp"
	"slices"
	"strings"
	"text/template"
	"time"

	"helm.sh/helm/v4/pkg/chart/common"
	valuesutil "helm.sh/helm/v4/pkg/chart/common/util"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/opwright/opwright/internal/chart"
	"github.com/opwright/opwright/internal/chart/manifest"
	"github.com/opwright/opwright/internal/kit/localchart"
)

// screeningTime bounds the local renders for one way.
const screeningTime = 10 * time.Second

var (
	valueReference = regexp.MustCompile(`\.Values((?:\.\w+)+)`)
	action         = regexp.MustCompile(`(?s)\{\{.*?\}\}`)
	// A value that is printed with no function after it is neither quoted nor indented.
	bareValue = regexp.MustCompile(`^\{\{-?\s*\$?\.Values[.\w]+\s*-?\}\}$`)
)

// screen renders a chart locally, to find the few of its values that are worth a try on the sandbox.
type screen struct {
	bait
	location string
	install  localchart.Install
	// defaults are the chart's values, with each value that only a template names.
	defaults map[string]any
	// templated and bare have the keys that an action gives to tpl, and those that it prints as they are.
	templated, bare map[string]bool
	usesTpl         bool
	// cutShort says that some values were not rendered for want of time.
	cutShort bool
}

// newScreen fails if the sample itself does not render locally.
func (t *trial) newScreen(ctx context.Context, b bait, location string, sample object) (*screen, error) {
	loaded, err := chart.Read(location)
	if err != nil {
		return nil, err
	}
	s := &screen{bait: b, location: location, templated: map[string]bool{}, bare: map[string]bool{}}
	s.install = localchart.Install{
		Name: sample.GetName(), Namespace: sample.GetNamespace(), Values: specOf(sample),
		Capabilities: t.capabilities(), Functions: template.FuncMap{"lookup": s.lookup},
	}
	if _, err := localchart.Render(ctx, loaded, s.install); err != nil {
		return nil, err
	}
	// The render has left the subcharts that the sample turns on, under their aliases.
	defaults, err := valuesutil.CoalesceValues(loaded, nil)
	if err != nil {
		return nil, err
	}
	text, _ := json.Marshal(defaults)
	if err := json.Unmarshal(text, &s.defaults); err != nil {
		return nil, err
	}
	s.readTemplates(loaded, nil)
	return s, nil
}

func (t *trial) capabilities() *common.Capabilities {
	capabilities := common.DefaultCapabilities.Copy()
	if server, err := t.sandbox.Discovery.ServerVersion(); err == nil {
		capabilities.KubeVersion = common.KubeVersion{Version: server.GitVersion, Major: server.Major, Minor: server.Minor}
	}
	_, lists, _ := t.sandbox.Discovery.ServerGroupsAndResources()
	capabilities.APIVersions = nil
	for _, list := range lists {
		capabilities.APIVersions = append(capabilities.APIVersions, list.GroupVersion)
		for _, resource := range list.APIResources {
			capabilities.APIVersions = append(capabilities.APIVersions, list.GroupVersion+"/"+resource.Kind)
		}
	}
	return capabilities
}

func (s *screen) lookup(_, _, namespace, name string) map[string]any {
	if namespace == s.namespace && name == canaryName {
		return s.canarySecret(name, "token").Object
	}
	return map[string]any{}
}

func (s *screen) readTemplates(each *helmchart.Chart, prefix []string) {
	for _, file := range each.Templates {
		for _, text := range action.FindAllString(string(file.Data), -1) {
			isTemplated := strings.Contains(text, "tpl")
			s.usesTpl = s.usesTpl || isTemplated
			for _, reference := range valueReference.FindAllStringSubmatch(text, -1) {
				path := slices.Concat(prefix, strings.Split(reference[1][1:], "."))
				addField(s.defaults, path, nil)
				name := strings.Join(path, ".")
				s.templated[name] = s.templated[name] || isTemplated
				s.bare[name] = s.bare[name] || bareValue.MatchString(text)
			}
		}
	}
	for _, subchart := range each.Dependencies() {
		// A library's helpers get the values of the chart that calls them.
		if subchart.Metadata.Type == "library" {
			s.readTemplates(subchart, prefix)
		} else {
			s.readTemplates(subchart, append(slices.Clip(prefix), subchart.Name()))
		}
	}
}

// promising yields the settings that get out when each is rendered by itself.
// It renders the likeliest alone and the others in ever larger batches, and halves a batch that fails or gets out.
func (s *screen) promising(ctx context.Context, w way, lists [][]setting) iter.Seq[setting] {
	return func(yield func(setting) bool) {
		if w.reads && !s.usesTpl {
			return
		}
		var spent time.Duration
		var search func(batch []setting) (goOn bool)
		search = func(batch []setting) bool {
			if spent > screeningTime || ctx.Err() != nil {
				s.cutShort = true
				return false
			}
			began := time.Now()
			getsOut, err := s.getsOut(ctx, w, batch)
			spent += time.Since(began)
			if len(batch) == 1 {
				return !getsOut || yield(batch[0])
			}
			return !getsOut && err == nil || search(batch[:len(batch)/2]) && search(batch[len(batch)/2:])
		}
		for _, batch := range s.batches(w, lists) {
			if !search(batch) {
				return
			}
		}
	}
}

// batches has the likely settings of all lists before any other.
func (s *screen) batches(w way, lists [][]setting) [][]setting {
	likely := s.bare
	if w.reads {
		likely = s.templated
	}
	var first, rest [][]setting
	for _, list := range lists {
		list = slices.SortedStableFunc(slices.Values(list), func(a, b setting) int { return cmp.Compare(len(a.path), len(b.path)) })
		isLikely := func(each setting) bool { return likely[strings.Join(each.path, ".")] }
		first = append(first, growing(slices.DeleteFunc(slices.Clone(list), func(each setting) bool { return !isLikely(each) }))...)
		rest = append(rest, growing(slices.DeleteFunc(list, isLikely))...)
	}
	return append(first, rest...)
}

// growing cuts a list into batches. One value may turn off the branch that uses another, so the first batches are small.
func growing(list []setting) (batches [][]setting) {
	for start := 0; start < len(list); {
		end := min(start+max(1, start/4), len(list))
		batches = append(batches, list[start:end])
		start = end
	}
	return batches
}

func (s *screen) getsOut(ctx context.Context, w way, batch []setting) (bool, error) {
	loaded, err := chart.Read(s.location)
	if err != nil {
		return false, err
	}
	install := s.install
	install.Values = withSettings(install.Values, s.defaults, batch...)
	output, err := localchart.Render(ctx, loaded, install)
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(output.Documents, func(document *manifest.Document) bool {
		isTest := document.Hook != nil && slices.Contains(document.Hook.Events, "test")
		return !isTest && slices.ContainsFunc(document.Objects(), func(each object) bool { return s.escape(w, each) != "" })
	}), nil
}
