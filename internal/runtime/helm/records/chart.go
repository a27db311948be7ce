package records

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"slices"
	"sync"
)

// The chart is most of a record and the same in all. Gzip streams may be joined,
// so it has a stream of its own, which is packed or unpacked only once.
const chartOpening, chartClosing = `{"chart":`, ","

type packedChart struct {
	text   json.RawMessage
	packed []byte
}

// chartCache has the charts that were last packed or unpacked.
type chartCache struct {
	mu     sync.Mutex
	charts []packedChart
}

var recentCharts chartCache

func (c *chartCache) find(match func(packedChart) bool) (chart packedChart, found bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.IndexFunc(c.charts, match); i >= 0 {
		return c.charts[i], true
	}
	return chart, false
}

func (c *chartCache) add(chart packedChart) packedChart {
	const maxCharts, maxBytes = 16, 16 << 20
	c.mu.Lock()
	defer c.mu.Unlock()
	c.charts = slices.Insert(c.charts, 0, chart)
	size := 0
	for i, kept := range c.charts {
		size += len(kept.text)
		if i == maxCharts || size > maxBytes {
			c.charts = slices.Delete(c.charts, i, len(c.charts))
			break
		}
	}
	return chart
}

// packChart returns the first stream of a record.
func packChart(text json.RawMessage) []byte {
	if chart, found := recentCharts.find(func(c packedChart) bool { return bytes.Equal(c.text, text) }); found {
		return chart.packed
	}
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(nil, gzip.BestCompression)
	compress(&packed, w, []byte(chartOpening), text, []byte(chartClosing))
	return recentCharts.add(packedChart{text, packed.Bytes()}).packed
}

// unpack returns a record's JSON. A chart that has the first stream comes apart from that, and any other within it.
func unpack(record []byte) (text []byte, chart json.RawMessage, err error) {
	known, found := recentCharts.find(func(c packedChart) bool { return bytes.HasPrefix(record, c.packed) })
	if !found {
		rest := bytes.NewReader(record)
		// Helm's own records have just one stream.
		if text, err = expand(rest, false); err != nil || rest.Len() == 0 {
			return text, nil, err
		}
		chart, opens := bytes.CutPrefix(text, []byte(chartOpening))
		chart, closes := bytes.CutSuffix(chart, []byte(chartClosing))
		if !opens || !closes || !json.Valid(chart) {
			more, err := expand(rest, true)
			return append(text, more...), nil, err
		}
		known = recentCharts.add(packedChart{chart, bytes.Clone(record[:len(record)-rest.Len()])})
	}
	text, err = expand(bytes.NewReader(record[len(known.packed):]), true)
	return append([]byte("{"), text...), known.text, err
}
