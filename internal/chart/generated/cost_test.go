package generated_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/bits"
	"testing"
)

// manyDraws has templates that make as many draws as .Values.n says.
var manyDraws = map[string]string{
	"keys":     secret("{{- range until .Values.n }}", "u{{ . }}: x{{ randAlphaNum 16 | sha256sum | trunc 12 }}", "{{- end }}"),
	"lines":    secret("a: |", "{{- range until .Values.n }}", "  u{{ . }}={{ randAlphaNum 7 | lower }}", "{{- end }}"),
	"one line": secret("a: x{{ range until .Values.n }},{{ randAlphaNum 16 | b32enc }}{{ end }}"),
	"one word": secret("a: x{{ range until .Values.n }}{{ randAlphaNum 16 | sha1sum | trunc 8 }}{{ end }}"),
	"pairs": secret("{{- range until (div .Values.n 2 | int) }}",
		`u{{ . }}: x{{ printf "%s:%s" (randAlpha 8) (randAlpha 9) | b64enc }}`, "{{- end }}"),
	"salted": "{{ $salt := randAlpha 6 }}" + secret("{{- range until (sub .Values.n 1 | int) }}",
		"u{{ . }}: x{{ print $salt (randAlpha 9) | sha1sum }}", "{{- end }}"),
}

func TestRendersGrowWithTheLogarithmOfTheDraws(t *testing.T) {
	for name, template := range manyDraws {
		for _, n := range []int{100, 1000} {
			r, allowed := newRelease(t, single(template)), bits.Len(uint(n))+10
			before, atInstall := r.apply(values{"n": n}), r.renders
			if after := r.apply(values{"n": n}); !maps.Equal(before, after) {
				t.Errorf("%s: an upgrade changed some of %d values", name, n)
			}
			if max(atInstall, r.renders) > allowed {
				t.Errorf("%s: %d draws took %d and %d renders, more than %d", name, n, atInstall, r.renders, allowed)
			}
			stored, err := json.Marshal(r.memory)
			r.must(err)
			if len(stored) > 260*n {
				t.Errorf("%s: an entry takes %d bytes", name, len(stored)/n)
			}
		}
	}
}

func TestOrdinaryChartsTakeFewRenders(t *testing.T) {
	for template, want := range map[string][2]int{
		secret("a: b"): {1, 1},
		secret("a: x{{ randAlphaNum 10 }}", "b: x{{ uuidv4 | b64enc }}", "c: x{{ randAlphaNum 16 | lower }}"): {1, 2},
	} {
		r := newRelease(t, single(template))
		for _, renders := range want {
			r.apply(nil)
			equal(t, "the renders of "+template, r.renders, renders)
		}
	}
}

func BenchmarkTenThousandDraws(b *testing.B) {
	many := values{"n": 10_000}
	for name, template := range manyDraws {
		for _, operation := range []string{"install", "upgrade", "adoption"} {
			b.Run(fmt.Sprint(name, "/", operation), func(b *testing.B) {
				installed := newRelease(b, single(template))
				installed.apply(many)
				for b.Loop() {
					r := *installed
					switch operation {
					case "install":
						r.installWithHelm(many)
					case "upgrade":
						r.apply(many)
					case "adoption":
						r.forget()
						r.must(r.adopt(many))
					}
					b.ReportMetric(float64(r.renders), "renders")
				}
			})
		}
	}
}
