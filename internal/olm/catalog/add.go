package catalog

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/operator-framework/operator-registry/alpha/declcfg"

	"github.com/opwright/opwright/internal/olm/bundle"
)

// Add puts a bundle into its channels. It refuses to change a version that was published, unless told to.
func (c *Catalog) Add(b *bundle.Bundle, overwrite bool) error {
	entry, err := Entry(b)
	if err != nil {
		return err
	} else if b.Package() == "" || len(b.Channels()) == 0 {
		return fmt.Errorf("%s names no package or no channel: `opwright bundle validate` says more", b.CSV.Name)
	}
	i := slices.IndexFunc(c.Bundles, func(other declcfg.Bundle) bool { return other.Package == entry.Package && other.Name == entry.Name })
	if i < 0 {
		i, c.Bundles = len(c.Bundles), append(c.Bundles, entry)
	} else if old := c.Bundles[i].Image; old != entry.Image && !overwrite {
		return fmt.Errorf("the catalog has %s already, as %s: give the new bundle a new version, or add --overwrite", entry.Name, old)
	}
	c.Bundles[i] = entry
	c.addPackage(b, entry)
	for _, name := range b.Channels() {
		c.addToChannel(name, entry, Edges(b), overwrite)
	}
	c.change(identity{entry.Schema, entry.Package, entry.Name}, entry)
	return nil
}

// change keeps only the last value of a part.
func (c *Catalog) change(id identity, value any) {
	if i := slices.IndexFunc(c.changed, func(p part) bool { return p.identity == id }); i >= 0 {
		c.changed[i].value = value
	} else {
		c.changed = append(c.changed, part{id, value})
	}
}

// addPackage lets the newest bundle say which channel is the default.
func (c *Catalog) addPackage(b *bundle.Bundle, entry declcfg.Bundle) {
	i := slices.IndexFunc(c.Packages, func(p declcfg.Package) bool { return p.Name == entry.Package })
	isNew := i < 0
	if isNew {
		i, c.Packages = len(c.Packages), append(c.Packages, newPackage(b))
	}
	p, wanted := &c.Packages[i], b.Annotations[bundle.DefaultChannelKey]
	outdated := slices.ContainsFunc(c.Bundles, func(other declcfg.Bundle) bool { return other.Package == p.Name && other.Compare(&entry) > 0 })
	exists := slices.Contains(b.Channels(), wanted) || c.channel(p.Name, wanted) != nil
	if wanted != p.DefaultChannel && exists && !outdated {
		p.DefaultChannel = wanted
	} else if !isNew {
		return
	}
	c.change(identity{p.Schema, "", p.Name}, *p)
}

func (c *Catalog) channel(pkg, name string) *declcfg.Channel {
	if i := slices.IndexFunc(c.Channels, func(channel declcfg.Channel) bool { return channel.Package == pkg && channel.Name == name }); i >= 0 {
		return &c.Channels[i]
	}
	return nil
}

func (c *Catalog) addToChannel(name string, entry declcfg.Bundle, edges declcfg.ChannelEntry, overwrite bool) {
	if c.channel(entry.Package, name) == nil {
		c.Channels = append(c.Channels, declcfg.Channel{Schema: declcfg.SchemaChannel, Package: entry.Package, Name: name})
	}
	channel := c.channel(entry.Package, name)
	switch i := slices.IndexFunc(channel.Entries, func(e declcfg.ChannelEntry) bool { return e.Name == entry.Name }); {
	case i < 0:
		c.insert(channel, entry, edges)
	case overwrite:
		edges.Replaces = cmp.Or(edges.Replaces, channel.Entries[i].Replaces)
		channel.Entries[i] = edges
	default:
		return
	}
	c.change(identity{channel.Schema, channel.Package, channel.Name}, *channel)
}

// insert goes by the order of versions wherever no CSV has said what replaces what.
func (c *Catalog) insert(channel *declcfg.Channel, entry declcfg.Bundle, edges declcfg.ChannelEntry) {
	var below, above *declcfg.Bundle
	successor, replaced := -1, false
	for i, listed := range channel.Entries {
		replaced = replaced || listed.Replaces == entry.Name || slices.Contains(listed.Skips, entry.Name)
		at := slices.IndexFunc(c.Bundles, func(b declcfg.Bundle) bool { return b.Package == entry.Package && b.Name == listed.Name })
		if at < 0 {
			continue
		}
		if other := &c.Bundles[at]; other.Compare(&entry) < 0 && (below == nil || other.Compare(below) > 0) {
			below = other
		} else if other.Compare(&entry) > 0 && (above == nil || other.Compare(above) < 0) {
			above, successor = other, i
		}
	}
	if below != nil {
		edges.Replaces = cmp.Or(edges.Replaces, below.Name)
	}
	if successor >= 0 && !replaced && slices.Contains([]string{"", edges.Replaces}, channel.Entries[successor].Replaces) {
		channel.Entries[successor].Replaces = entry.Name
	}
	channel.Entries = append(channel.Entries, edges)
}
