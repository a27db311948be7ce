package catalog

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/operator-framework/operator-registry/alpha/declcfg"
)

// Graph shows which bundle upgrades from which, for one package or for all. It also shows a catalog that is not valid.
func (c *Catalog) Graph(out io.Writer, pkg string, mermaid bool) error {
	defaults := map[string]string{}
	for _, p := range c.Packages {
		if pkg == "" || p.Name == pkg {
			defaults[p.Name] = p.DefaultChannel
		}
	}
	if len(c.Packages) == 0 {
		return c.Validate()
	}
	if len(defaults) == 0 {
		return fmt.Errorf("%s has no package %s", c.folder, pkg)
	} else if mermaid {
		return declcfg.NewMermaidWriter(declcfg.WithSpecifiedPackageName(pkg)).WriteChannels(c.DeclarativeConfig, out)
	}
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(defaults)) {
		fmt.Fprintln(&text, name)
		for _, channel := range c.Channels {
			if channel.Package == name {
				fmt.Fprintln(&text, "  channel", channel.Name+mark(channel.Name == defaults[name], " (default)"))
				c.writeChannel(&text, channel)
			}
		}
	}
	_, err := io.WriteString(out, text.String())
	return err
}

func (c *Catalog) writeChannel(text io.Writer, channel declcfg.Channel) {
	bundles, superseded := map[string]*declcfg.Bundle{}, map[string]bool{}
	for i, b := range c.Bundles {
		if b.Package == channel.Package {
			bundles[b.Name] = &c.Bundles[i]
		}
	}
	for _, entry := range channel.Entries {
		for _, name := range append([]string{entry.Replaces}, entry.Skips...) {
			superseded[name] = true
		}
	}
	for _, entry := range slices.SortedStableFunc(slices.Values(channel.Entries), func(a, b declcfg.ChannelEntry) int {
		if bundles[a.Name] == nil || bundles[b.Name] == nil {
			return 0
		}
		return bundles[b.Name].Compare(bundles[a.Name])
	}) {
		fmt.Fprintln(text, "    "+entry.Name+mark(!superseded[entry.Name], " (head)")+mark(entry.Replaces != "", "  replaces "+entry.Replaces)+
			mark(len(entry.Skips) > 0, "  skips "+strings.Join(entry.Skips, ", "))+mark(entry.SkipRange != "", "  skipRange "+entry.SkipRange))
	}
}

func mark(applies bool, text string) string {
	if applies {
		return text
	}
	return ""
}
