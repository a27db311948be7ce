package bundle

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	yamlnodes "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"

	"github.com/opwright/opwright/internal/fsutil"
	"github.com/opwright/opwright/internal/kube/objects"
	"github.com/opwright/opwright/internal/yamledit"
)

// The files and annotations of the registry+v1 format.
const (
	Folder          = "bundle"
	AnnotationsFile = "metadata/annotations.yaml"
	ScorecardConfig = "tests/scorecard/config.yaml"
	Dockerfile      = "bundle.Dockerfile"

	prefix            = "operators.operatorframework.io."
	MediaTypeKey      = prefix + "bundle.mediatype.v1"
	ManifestsKey      = prefix + "bundle.manifests.v1"
	MetadataKey       = prefix + "bundle.metadata.v1"
	PackageKey        = prefix + "bundle.package.v1"
	ChannelsKey       = prefix + "bundle.channels.v1"
	DefaultChannelKey = prefix + "bundle.channel.default.v1"
	TestConfigKey     = prefix + "test.config.v1"
	MediaType         = "registry+v1"
)

// Metadata is what annotations.yaml and the Dockerfile say.
type Metadata struct {
	Package, Layout, DefaultChannel string
	Channels                        []string
	// Keep leaves files that exist as they are.
	Keep bool
}

type pair struct{ key, value string }

func (m Metadata) pairs(scorecard bool) []pair {
	var tests [2]string
	if scorecard {
		tests = [2]string{"scorecard+v1", "tests/scorecard/"}
	}
	return []pair{
		{MediaTypeKey, MediaType}, {ManifestsKey, "manifests/"}, {MetadataKey, "metadata/"}, {PackageKey, m.Package},
		{ChannelsKey, strings.Join(m.Channels, ",")}, {DefaultChannelKey, m.DefaultChannel},
		{prefix + "metrics.builder", Builder}, {prefix + "metrics.mediatype.v1", "metrics+v1"}, {prefix + "metrics.project_layout", m.Layout},
		{prefix + "test.mediatype.v1", tests[0]}, {TestConfigKey, tests[1]},
	}
}

// Plan writes both files for the bundle in a folder, with whatever people have added to them.
func (m Metadata) Plan(change fsutil.Change, folder, dockerfile string) error {
	if len(m.Channels) == 0 || slices.Contains(m.Channels, "") {
		return fmt.Errorf("--channels is %q: give names with commas between them", strings.Join(m.Channels, ","))
	}
	path, scorecard := filepath.Join(folder, AnnotationsFile), filepath.Join(folder, ScorecardConfig)
	hasTests := change[scorecard] != nil || fsutil.Exists(scorecard)
	pairs := m.pairs(hasTests)
	old, _ := os.ReadFile(path)
	added, err := ParseAnnotations(path, old)
	if err != nil {
		return err
	}
	ours := map[string]bool{}
	for _, p := range pairs {
		delete(added, p.key)
		ours[p.key] = true
	}
	pairs = slices.DeleteFunc(pairs, func(p pair) bool { return p.value == "" })
	for _, key := range slices.Sorted(maps.Keys(added)) {
		pairs, ours[key] = append(pairs, pair{key, added[key]}), true
	}
	if !m.Keep || old == nil {
		change[path] = annotationsText(pairs)
	}
	if old, _ := os.ReadFile(dockerfile); !m.Keep || old == nil {
		change[dockerfile], err = dockerfileText(pairs, otherLabels(old, ours), filepath.Dir(dockerfile), folder, hasTests)
	}
	return err
}

// ParseAnnotations takes each value as the text that it is written as. Makefiles append to the file, so a later key wins.
func ParseAnnotations(name string, text []byte) (map[string]string, error) {
	documents, err := yamledit.Parse(objects.Text(text))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	all := map[string]string{}
	for _, document := range documents {
		list := cmp.Or(yamledit.At(document.Content[0], "annotations"), &yamlnodes.Node{})
		for pair := range slices.Chunk(list.Content, 2) {
			value := pair[len(pair)-1]
			if value = cmp.Or(value.Alias, value); list.Kind != yamlnodes.MappingNode || value.Kind != yamlnodes.ScalarNode {
				return nil, fmt.Errorf("%s:%d: an annotation must be a key with a text", name, pair[0].Line)
			}
			all[pair[0].Value] = value.Value
		}
	}
	return all, nil
}

func annotationsText(pairs []pair) []byte {
	text := []byte("annotations:\n")
	for _, p := range pairs {
		entry, _ := yaml.Marshal(map[string]string{p.key: p.value})
		for line := range strings.Lines(string(entry)) {
			text = append(text, "  "+line...)
		}
	}
	return text
}

var (
	labelLine  = regexp.MustCompile(`(?im)^LABEL\s+"?([^\s="]+)(?:.*\\\n)*.*`)
	plainLabel = regexp.MustCompile(`^[\w.,:/+@-]+$`)
)

func otherLabels(dockerfile []byte, known map[string]bool) (lines []string) {
	for _, match := range labelLine.FindAllStringSubmatch(strings.ReplaceAll(string(dockerfile), "\r", ""), -1) {
		if !known[match[1]] && !slices.Contains(lines, match[0]) {
			lines = append(lines, match[0])
		}
	}
	return lines
}

func dockerfileText(pairs []pair, others []string, context, folder string, hasTests bool) ([]byte, error) {
	quote := func(text string) string {
		if plainLabel.MatchString(text) {
			return text
		}
		return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "\n", " ").Replace(text) + `"`
	}
	lines := []string{"FROM scratch", ""}
	for _, p := range pairs {
		lines = append(lines, "LABEL "+quote(p.key)+"="+quote(p.value))
	}
	lines = append(append(lines, others...), "")
	context, _ = filepath.Abs(context)
	folder, _ = filepath.Abs(folder)
	below, err := filepath.Rel(context, folder)
	for _, part := range []string{"manifests", "metadata", "tests/scorecard"} {
		from, to := filepath.Join(below, part), "/"+part+"/"
		if arguments, _ := json.Marshal([]string{from, to}); part == "tests/scorecard" && !hasTests {
			continue
		} else if plainLabel.MatchString(from) {
			lines = append(lines, "COPY "+from+" "+to)
		} else {
			lines = append(lines, "COPY "+string(arguments))
		}
	}
	return []byte(strings.Join(lines, "\n") + "\n"), err
}
