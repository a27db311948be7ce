package renderer

import (
	"fmt"
	"math"

	"github.com/opwright/opwright/internal/chart/generated"
)

// About what Go takes for a map, and for each of its entries or of a list's.
const (
	mapBytes  = 300
	itemBytes = 40
)

// checkSize refuses a result that the operator could not hold. Its text says little: one line can be a million maps.
func checkSize(result *generated.Result, limit int) error {
	bySource := map[string]int{"NOTES.txt": len(result.Notes)}
	for _, document := range result.Documents {
		bySource[document.Source] += mapBytes + len(document.Text) + weigh(document.Content, 0)
	}
	for _, value := range result.Draws.Values {
		// A value is in the memory too, and in the fields that are noted as new.
		bySource["the generated values"] += 3 * len(value)
	}
	total, largest := 0, ""
	for source, size := range bySource {
		total += size
		if most := bySource[largest]; size > most || size == most && source < largest {
			largest = source
		}
	}
	if total > limit {
		return fmt.Errorf("the release's objects would take more than %d MiB of memory, or are nested more than %d levels deep, "+
			"most of all in %s: check the values that it uses, or raise --render-memory", limit>>20, maxDepth, largest)
	}
	return nil
}

// weigh estimates the memory of parsed YAML.
func weigh(value any, depth int) (size int) {
	if depth > maxDepth {
		return math.MaxInt32
	}
	switch value := value.(type) {
	case string:
		return len(value)
	case []any:
		for _, item := range value {
			size += itemBytes + weigh(item, depth+1)
		}
	case map[string]any:
		size = mapBytes
		for key, item := range value {
			size += itemBytes + len(key) + weigh(item, depth+1)
		}
	}
	return size
}
