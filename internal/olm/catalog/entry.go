// Package catalog keeps file-based catalogs: folders that tell OLM which bundles there are, and which upgrades to which.
package catalog

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"slices"

	"github.com/operator-framework/operator-registry/alpha/declcfg"
	"github.com/operator-framework/operator-registry/alpha/property"

	"github.com/opwright/opwright/internal/olm/bundle"
)

// Entry describes a bundle. One that has no image carries its objects along.
func Entry(b *bundle.Bundle) (entry declcfg.Bundle, err error) {
	entry = declcfg.Bundle{Schema: declcfg.SchemaBundle, Name: b.CSV.Name, Package: b.Package(), Image: b.Image}
	if entry.Properties, err = b.Properties(); err != nil {
		return entry, err
	}
	if b.Image != "" {
		entry.Properties, entry.RelatedImages = append(entry.Properties, property.MustBuildCSVMetadata(*b.CSV)), relatedImages(b)
		return entry, nil
	}
	for _, object := range b.Objects {
		text, err := json.Marshal(object.Object)
		if err != nil {
			return entry, err
		}
		entry.Properties, entry.Objects = append(entry.Properties, property.MustBuildBundleObject(text)), append(entry.Objects, string(text))
	}
	return entry, nil
}

// relatedImages are all that a mirror must have.
func relatedImages(b *bundle.Bundle) (all []declcfg.RelatedImage) {
	for _, image := range b.CSV.Spec.RelatedImages {
		all = append(all, declcfg.RelatedImage{Name: image.Name, Image: image.Image})
	}
	for _, deployment := range b.CSV.Spec.InstallStrategy.StrategySpec.DeploymentSpecs {
		for _, container := range bundle.Containers(&deployment.Spec.Template.Spec) {
			all = append(all, declcfg.RelatedImage{Image: container.Image})
		}
	}
	all = append(all, declcfg.RelatedImage{Image: b.Image})
	slices.SortStableFunc(all, func(a, b declcfg.RelatedImage) int { return cmp.Compare(a.Image, b.Image) })
	return slices.CompactFunc(all, func(a, b declcfg.RelatedImage) bool { return a.Image == b.Image })
}

// Edges are the upgrades that a bundle's CSV declares.
func Edges(b *bundle.Bundle) declcfg.ChannelEntry {
	return declcfg.ChannelEntry{Name: b.CSV.Name, Replaces: b.CSV.Spec.Replaces, Skips: b.CSV.Spec.Skips, SkipRange: b.CSV.Annotations["olm.skipRange"]}
}

func newPackage(b *bundle.Bundle) declcfg.Package {
	p := declcfg.Package{Schema: declcfg.SchemaPackage, Name: b.Package(), DefaultChannel: b.Channels()[0]}
	if len(b.CSV.Spec.Icon) > 0 {
		if data, err := base64.StdEncoding.DecodeString(b.CSV.Spec.Icon[0].Data); err == nil && len(data) > 0 {
			p.Icon = &declcfg.Icon{Data: data, MediaType: b.CSV.Spec.Icon[0].MediaType}
		}
	}
	return p
}
