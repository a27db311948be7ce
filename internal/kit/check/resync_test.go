package check

import (
	"testing"
	"time"
)

func TestPeriodInGo(t *testing.T) {
	for source, want := range map[string]time.Duration{
		"Cache: cache.Options{SyncPeriod: new(2 * time.Second)},":                         2 * time.Second,
		"SyncPeriod: ptr.To(time.Second),":                                                time.Second,
		"wait := time.Hour\nevery := time.Millisecond * 500\nSyncPeriod: &every,":         500 * time.Millisecond,
		"flag.DurationVar(&every, \"every\", 3*time.Second, \"\")\no.SyncPeriod = &every": 3 * time.Second,
		"// SyncPeriod: new(time.Second)":                                                 0,
		"SyncPeriod: &fromElsewhere,\nlease := time.Second":                               0,
	} {
		if got := periodInGo(source); got != want {
			t.Errorf("%q gives %s, want %s", source, got, want)
		}
	}
}
