package guard

import (
	"context"
	"fmt"
	"maps"
	"runtime"
	"runtime/metrics"
	"strings"
	"sync"
	"text/template"
	"time"

	"github.com/opwright/opwright/internal/format/limits"
)

const (
	lookEvery = time.Millisecond
	// suspectGrowth is the growth of the heap at which a render waits for its turn.
	suspectGrowth = 16 << 20

	inUse       = "/gc/heap/live:bytes"
	withGarbage = "/memory/classes/heap/objects:bytes"
)

// turn is held by the one render that may go on while the heap grows. All share the heap,
// so only then is the growth its own, and only one at a time can take its allowance.
var turn sync.Mutex

// Files are what a chart rendered, by template.
type Files = map[string]string

// Run calls render, which must execute marked templates with these functions. It adds its own to them.
// Text that goes to tpl passes through prepare before it is marked.
func Run(
	ctx context.Context, functions template.FuncMap, prepare func(string) string, render func() (Files, error),
) (files Files, err error) {
	m := &meter{ctx: ctx, prepare: prepare, began: time.Now(), lowest: heap(inUse)}
	maps.Copy(functions, bounded)
	functions[stepCall], functions[fitCall], functions[textCall] = m.step, m.fit, m.text
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer func() {
			if fault := recover(); fault != nil {
				err = fmt.Errorf("rendering failed: %v", fault)
			}
		}()
		files, err = render()
	}()
	<-done
	m.release()
	switch {
	case m.refusal != nil:
		return nil, m.refusal
	case err != nil:
		return nil, err
	}
	return files, checkOutput(files)
}

// meter follows one render.
type meter struct {
	ctx     context.Context
	prepare func(string) string
	began   time.Time
	looked  time.Duration
	steps   int
	where   string
	lowest  uint64
	hasTurn bool
	refusal error
}

func (m *meter) step(where string) string {
	m.where = where
	if m.steps++; m.steps > limits.RenderSteps {
		m.stop("took more than %d turns of loops and calls of templates", limits.RenderSteps)
	}
	if m.steps%64 == 0 && runtime.Callers(limits.RenderFrames, make([]uintptr, 1)) > 0 {
		m.stop("nested its templates too deeply")
	}
	m.look()
	return ""
}

func (m *meter) text(value any) any {
	if text, ok := value.(string); ok && strings.Contains(text, "{{") {
		return Mark("the text given to tpl", m.prepare(text))
	}
	return value
}

func (m *meter) look() {
	elapsed := time.Since(m.began)
	if elapsed-m.looked < lookEvery {
		return
	}
	m.looked = elapsed
	if m.refusal = context.Cause(m.ctx); m.refusal != nil {
		runtime.Goexit()
	}
	// The collector would come only when the heap has doubled.
	if m.hasTurn && heap(withGarbage) > m.lowest+limits.RenderMemory*5/4 {
		runtime.GC()
	}
	live := heap(inUse)
	m.lowest = min(m.lowest, live)
	switch growth := live - m.lowest; {
	case elapsed > limits.RenderTime:
		m.stop("took more than %s", limits.RenderTime)
	case m.hasTurn && growth > limits.RenderMemory:
		m.stop("took more than %d MiB of memory", limits.RenderMemory>>20)
	case !m.hasTurn && growth > suspectGrowth:
		turn.Lock()
		m.hasTurn, m.lowest, m.began = true, heap(inUse), time.Now().Add(-elapsed)
	}
}

// stop leaves the goroutine. An error would be quoted again by each template on the stack.
func (m *meter) stop(format string, limit ...any) {
	m.refusal = fmt.Errorf("the render %s and was stopped near %s: look there for a loop or a recursion without end, "+
		"and at the values that it uses",
		fmt.Sprintf(format, limit...), m.where)
	runtime.Goexit()
}

func (m *meter) release() {
	if !m.hasTurn {
		return
	}
	// What a stopped render held must not raise the level from which the next one is measured.
	if m.refusal != nil {
		runtime.GC()
	}
	turn.Unlock()
}

func heap(metric string) uint64 {
	sample := []metrics.Sample{{Name: metric}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// checkOutput comes before parsing, which takes many times the memory of the text.
func checkOutput(files Files) error {
	size, lines, largest := 0, 0, ""
	for name, text := range files {
		size, lines = size+len(text), lines+strings.Count(text, "\n")
		if most := len(files[largest]); len(text) > most || len(text) == most && name < largest {
			largest = name
		}
	}
	if size > limits.RenderedBytes || lines > limits.RenderedLines {
		return fmt.Errorf("the chart renders more than %d MiB or %d lines, most of it in %s: "+
			"check the values that it uses, or split the chart",
			limits.RenderedBytes>>20, limits.RenderedLines, largest)
	}
	return nil
}
