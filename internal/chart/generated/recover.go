package generated

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/internal/chart/manifest"
)

// Prior is output that someone else rendered, whose generated values are to be kept.
type Prior struct {
	// Load is given the objects that hold generated values.
	Load func(holders []*unstructured.Unstructured) (*manifest.Output, error)
	// Exact also keeps disposable values, so that the same inputs give that very output.
	Exact bool
}

// recovery is the prior output, by the spots of the survey.
type recovery struct {
	text  map[spot]string
	exact bool
	// certificates has those that were found without their keys.
	certificates map[string]string
}

func (r *resolution) recover(prior *Prior) error {
	if prior == nil {
		return nil
	}
	wanted := slices.DeleteFunc(slices.Clone(r.draws), func(d *draw) bool { return len(d.landings) == 0 || d.volatile && !prior.Exact })
	var holders []*unstructured.Unstructured
	for i, o := range r.objects {
		if slices.ContainsFunc(wanted, func(d *draw) bool { return d.lands(func(at spot) bool { return at.object == i }) }) {
			holders = append(holders, o.Unstructured)
		}
	}
	if len(holders) == 0 {
		return nil
	}
	output, err := prior.Load(holders)
	if err != nil || len(output.Documents) == 0 {
		return err
	}
	r.prior = &recovery{text: r.align(look(output)), exact: prior.Exact, certificates: map[string]string{}}
	r.recovered = map[string]value{}
	for _, d := range wanted {
		// A hash is left out, because nothing shows whether it is of today's password.
		if v := r.extract(d); v != nil && d.family() != hash {
			r.recovered[d.key] = v
		}
	}
	return nil
}

// align pairs each object with its prior self: by name, or by template where the name is drawn.
func (v *survey) align(prior *view) map[spot]string {
	now := map[int]int{}
	for i, o := range v.objects {
		for j, p := range prior.objects {
			_, taken := now[j]
			sameNamespace := o.GetNamespace() == "" || p.GetNamespace() == "" || o.GetNamespace() == p.GetNamespace()
			sameName := p.GetName() == o.GetName()
			if v.unnamed[i] {
				sameName = p.document.Source == o.document.Source && !slices.ContainsFunc(v.objects, func(other object) bool {
					return other.GetKind() == p.GetKind() && other.GetName() == p.GetName()
				})
			}
			if !taken && p.GetKind() == o.GetKind() && sameNamespace && sameName {
				now[j] = i
				break
			}
		}
	}
	text := map[spot]string{}
	for at := range prior.text {
		if i, paired := now[at.object]; paired {
			text[spot{i, at.path}] = prior.text[at]
		}
	}
	return text
}

// extract finds what stood in the prior output where the draw's value stands now. It needs every part of it.
func (r *resolution) extract(d *draw) value {
	parts := texts(d.function, d.value)
	for i, part := range parts {
		if parts[i] = r.counterpart(d, part); parts[i] == "" {
			return nil
		}
		if i == 0 && d.family() == certificate {
			if !coversNames(parts[0], d) {
				r.prior.certificates[d.key] = ""
				return nil
			}
			r.prior.certificates[d.key] = parts[0]
		}
	}
	switch len(parts) {
	case 1:
		return encode(parts[0])
	case 2:
		return encode(keyPair{parts[0], parts[1]})
	}
	return nil
}

func (r *resolution) counterpart(d *draw, part string) string {
	for _, l := range d.landings {
		now, then := r.text[l.spot], r.prior.text[l.spot]
		if !l.verbatim {
			continue
		}
		if found := r.sameSpan(now, then, part); found != "" {
			return found
		}
		if found, err := base64.StdEncoding.DecodeString(r.sameSpan(now, then, toBase64(part))); err == nil && len(found) > 0 {
			return string(found)
		}
	}
	return ""
}

// sameSpan finds the text in then that has the same line around it as part has in now.
func (v *survey) sameSpan(now, then, part string) string {
	before, after, found := strings.Cut(now, part)
	switch {
	case !found:
		return ""
	case now == part:
		return then
	}
	literal := func(text string) string {
		return strings.ReplaceAll(regexp.QuoteMeta(v.mask.Replace(text)), "\x00", ".+?")
	}
	after, _, _ = strings.Cut(after, "\n")
	span := `(.+?)` + literal(after) + `$`
	if kind := regexp.MustCompile(`CERTIFICATE|PRIVATE KEY`).FindString(part); kind != "" {
		span = `(-----BEGIN [A-Z ]*` + kind + `-----[^-]+-----END [A-Z ]+-----\n)`
	}
	line, err := regexp.Compile(`(?m)^` + literal(before[strings.LastIndexByte(before, '\n')+1:]) + span)
	if err != nil {
		return ""
	}
	mine, theirs := line.FindAllStringSubmatch(now, -1), line.FindAllStringSubmatch(then, -1)
	if i := slices.IndexFunc(mine, func(m []string) bool { return m[1] == part }); i >= 0 && i < len(theirs) {
		return theirs[i][1]
	}
	return ""
}

// coversNames reports whether a certificate is good for the addresses and DNS names that the draw asks for.
func coversNames(text string, d *draw) bool {
	parsed := parseCertificate(text)
	if parsed == nil {
		return false
	}
	for _, arg := range d.args {
		names, _ := arg.Interface().([]any)
		for _, name := range names {
			if name := fmt.Sprint(name); !slices.Contains(parsed.DNSNames, name) && parsed.VerifyHostname(name) != nil {
				return false
			}
		}
	}
	return true
}

// shownCertificate is the certificate that the output has for a draw, once pins are applied.
func (r *resolution) shownCertificate(d *draw) string {
	if r.prior != nil && r.prior.certificates[d.key] != "" {
		return r.prior.certificates[d.key]
	}
	return texts(d.function, d.value)[0]
}
