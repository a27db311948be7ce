package fleet

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"
)

var soakTime = flag.Duration("soak", 20*time.Minute, "how long BenchmarkSoak runs")

// gauges are what must stay flat.
var gauges = map[string]func(*replica) float64{
	"MiB":        (*replica).memory,
	"goroutines": func(r *replica) float64 { return r.metric("go_goroutines") },
	"open-files": func(r *replica) float64 { return r.metric("process_open_fds") },
	"disk-KiB":   func(r *replica) float64 { return float64(r.diskUse() >> 10) },
}

// memory is resident, with that of Ansible's worker.
func (r *replica) memory() float64 {
	bytes := r.metric("process_resident_memory_bytes")
	if family := r.family(); len(family) > 0 {
		stat, _ := family[0][0].Stat()
		bytes += float64(stat.ResidentMemory())
	}
	return bytes / mib
}

// BenchmarkSoak takes one resource after another through its life, under bad replies and dropped watches, on processes that are never restarted.
func BenchmarkSoak(b *testing.B) {
	var both sync.WaitGroup
	for _, runtime := range []string{helm, ansible} {
		both.Go(func() {
			for unit, values := range newWorld(b, runtime).soak() {
				// The first quarter is for warming up.
				quarter := len(values) / 4
				early, late := median(values[quarter:2*quarter+1]), median(values[3*quarter:])
				b.Logf("%s: %s went from %.0f to %.0f", runtime, unit, early, late)
				if late > early*1.1+2 {
					b.Errorf("%s: %s is not flat", runtime, unit)
				}
			}
		})
	}
	both.Wait()
}

func (w *world) soak() map[string][]float64 {
	r, random, samples := w.start(w.electing("--shards=2", "--reconcile-period=1m")...), rand.New(rand.NewPCG(*seed, 0)), map[string][]float64{}
	var bystanders []*app
	for i := range 5 {
		bystanders = append(bystanders, w.install(fmt.Sprint("idle", i)))
	}
	lives := 0
	for began := time.Now(); time.Since(began) < *soakTime; lives++ {
		plan{badReplies, 2 * sweep, random.IntN(2 * sweep), false}.live(r, fmt.Sprint("r", lives), random)
		r.proxy.cutWatches()
		injected.add(w, "watches dropped")
		time.Sleep(2 * time.Second)
		for unit, read := range gauges {
			samples[unit] = append(samples[unit], read(r))
		}
	}
	for _, a := range bystanders {
		a.survives()
	}
	w.Logf("%s: %d resources came and went", w.runtime, lives)
	return samples
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
