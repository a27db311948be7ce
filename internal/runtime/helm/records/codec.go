package records

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	release "helm.sh/helm/v4/pkg/release/v1"

	"slices"

	"helm.sh/helm/v4/pkg/release/common"

	"github.com/opwright/opwright/internal/format/limits"
	"github.com/opwright/opwright/internal/kube"
)

const (
	releaseKey = "release"
	stateKey   = "opwright"
)

var compressors = sync.Pool{New: func() any {
	w, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed)
	return w
}}

func compress(into *bytes.Buffer, w *gzip.Writer, pieces ...[]byte) {
	// Writing to a buffer cannot fail.
	w.Reset(into)
	for _, piece := range pieces {
		_, _ = w.Write(piece)
	}
	_ = w.Close()
}

func expand(packed *bytes.Reader, allStreams bool) ([]byte, error) {
	r, err := gzip.NewReader(packed)
	if err != nil {
		return nil, err
	}
	r.Multistream(allStreams)
	text, err := io.ReadAll(io.LimitReader(r, limits.RecordBytes+1))
	if len(text) > limits.RecordBytes {
		return nil, fmt.Errorf("it unpacks to more than %d MiB", limits.RecordBytes>>20)
	}
	return text, err
}

func (r *Record) encode() (map[string][]byte, error) {
	rest, err := json.Marshal(r.Release)
	if err != nil {
		return nil, err
	}
	if len(rest) > limits.RecordBytes {
		return nil, fmt.Errorf("revision %d takes more than %d MiB: check the values that the chart uses",
			r.Release.Version, limits.RecordBytes>>20)
	}
	packed := bytes.NewBuffer(bytes.Clone(packChart(r.Chart)))
	w := compressors.Get().(*gzip.Writer)
	defer compressors.Put(w)
	compress(packed, w, rest[1:])
	data := map[string][]byte{releaseKey: base64.StdEncoding.AppendEncode(nil, packed.Bytes())}
	if r.State != nil {
		r.State.Format = Format
		data[stateKey], err = json.Marshal(r.State)
	}
	return data, err
}

func (r *Record) decode(data map[string][]byte) error {
	packed, err := base64.StdEncoding.AppendDecode(nil, data[releaseKey])
	if err != nil {
		return err
	}
	text, chart, err := unpack(packed)
	if err != nil {
		return err
	}
	if kube.Weigh(text, limits.RecordWeight) > limits.RecordWeight {
		return fmt.Errorf("it has more than %d values", limits.RecordWeight)
	}
	stored := struct {
		*release.Release
		Chart json.RawMessage `json:"chart"`
	}{Release: &release.Release{}, Chart: json.RawMessage("null")}
	if err := json.Unmarshal(text, &stored); err != nil {
		return err
	}
	if r.Release, r.Chart = stored.Release, stored.Chart; chart != nil {
		r.Chart = chart
	}
	if r.Release.Info == nil {
		return errors.New("it has no status")
	}
	if slices.Contains(r.Release.Hooks, nil) {
		return errors.New("one of its hooks is empty")
	}
	return r.decodeState(data[stateKey])
}

// ErrNewerFormat means that a later version of the operator wrote the record.
var ErrNewerFormat = errors.New("a newer version of the operator wrote it, run that version")

func (r *Record) decodeState(text []byte) error {
	if text == nil {
		return nil
	}
	var head struct{ Format int }
	if err := json.Unmarshal(text, &head); err != nil {
		return err
	}
	if head.Format > Format {
		return fmt.Errorf("its format is %d: %w", head.Format, ErrNewerFormat)
	}
	r.State = &State{}
	if err := json.Unmarshal(text, r.State); err != nil || head.Format > 1 {
		return err
	}
	return r.migrateFormat1(text)
}

// migrateFormat1 drops the digests of what the server stored, since format 1 also took wrong results for settled.
func (r *Record) migrateFormat1(text []byte) error {
	var old struct{ Strays []Tracked }
	if err := json.Unmarshal(text, &old); err != nil {
		return err
	}
	r.State.Inherited = true
	// The strays of a failure may have been there before it, so they are not deleted.
	if r.Status() == common.StatusPendingUpgrade {
		r.State.Prune = old.Strays
	}
	if r.State.Failure != nil && r.State.Failure.RollBack {
		r.State.Operation = &Operation{}
	}
	return nil
}
