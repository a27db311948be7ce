package helm

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/opwright/opwright/internal/chart"
	"github.com/opwright/opwright/internal/format/limits"
	"github.com/opwright/opwright/internal/runtime/helm/records"
	"github.com/opwright/opwright/internal/runtime/journal"
)

// inputs is what the release should be made from, as far as that is known without rendering.
type inputs struct {
	chart        *chart.Chart
	spec, values map[string]any
	digest       string
	rotation     string
	readsCluster bool
	// surroundings is what the last render of this pass read of the cluster.
	surroundings records.Surroundings
}

func readInputs(p *pass) (*inputs, error) {
	load := p.kind.source.Current
	// An edit may follow a change to the chart closely, and both should go into one revision.
	if !p.Only(journal.Period, journal.StartUp, journal.Readiness, journal.Dependent, journal.Recheck) {
		load = p.kind.source.Reload
	}
	loaded, err := load()
	if err != nil {
		return nil, err
	}
	if err := limits.CheckField("spec", p.Resource.Object["spec"]); err != nil {
		return nil, err
	}
	spec, isMap := p.Resource.Object["spec"].(map[string]any)
	if !isMap && p.Resource.Object["spec"] != nil {
		return nil, errors.New("spec must be a map of the chart's values")
	}
	in := &inputs{chart: loaded, spec: spec, values: merge(spec, p.kind.overrides.values), rotation: p.Annotation(rotateAnnotation)}
	text, err := json.Marshal(in.values)
	if err != nil {
		return nil, fmt.Errorf("reading the values: %w", err)
	}
	sum := sha256.Sum256(append(text, loaded.Digest...))
	in.digest, in.readsCluster = hex.EncodeToString(sum[:]), loaded.ReadsCluster || chart.MentionsCluster(text)
	return in, nil
}

func (in *inputs) basis() records.Basis {
	return records.Basis{Inputs: in.digest, Rotation: in.rotation, Surroundings: in.surroundings}
}
