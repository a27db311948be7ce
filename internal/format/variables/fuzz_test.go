package variables

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzSnake(f *testing.F) {
	for _, seed := range []string{"", " ", "serviceAccountName", "HTTPsURLs", "myIPv4", "a1b2c3", "_A-b c", "ÉcoleÉté", "IP"} {
		f.Add(seed)
	}
	letters := strings.NewReplacer("_", "", "-", "", " ", "")
	f.Fuzz(func(t *testing.T, key string) {
		got := Snake(key)
		if utf8.ValidString(key) && letters.Replace(got) != letters.Replace(strings.ToLower(key)) || strings.ContainsAny(got, " -") {
			t.Errorf("%q becomes %q", key, got)
		}
	})
}
