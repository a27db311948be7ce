package generated

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"
)

// unlike returns a value that differs from v in every part that a template may cut from it. It has the same length and
// shape, so that the output of a probe lines up with the survey's, also behind functions such as lower and b64enc.
// Such values are never released, so they need not be secret.
func (d *draw) unlike(v value) value {
	switch {
	case d.family() == clock:
		var then time.Time
		_ = json.Unmarshal(v, &then)
		return encode(then.AddDate(1, 1, 1).Add(time.Hour + time.Minute + time.Second + 111111111))
	case d.site.function == "randInt":
		return d.unlikeNumber(v)
	case d.site.function == "uuidv4":
		return encode(replaceWithin(texts(d.site.function, v)[0], digits, "abcdef"))
	case d.family() == token, d.site.function == "shuffle":
		return encode(replaceWithin(texts(d.site.function, v)[0], digits, letters, strings.ToUpper(letters), punctuation))
	case d.site.function == "randBytes":
		text, _ := fromBase64(texts(d.site.function, v)[0])
		raw := []byte(text)
		for i := range raw {
			raw[i] = ^raw[i]
		}
		return encode(toBase64(string(raw)))
	}
	return d.quick()
}

const (
	digits  = "0123456789"
	letters = "abcdefghijklmnopqrstuvwxyz"
	// punctuation has the marks that neither YAML's quotes nor JSON escape.
	punctuation = "!#$%()*+,-./:;=?@[]^_`{|}~"
)

// replaceWithin replaces each character with another of its class.
func replaceWithin(text string, classes ...string) string {
	return strings.Map(func(r rune) rune {
		for _, class := range classes {
			if i := strings.IndexRune(class, r); i >= 0 {
				return rune(class[(i+1+rand.IntN(len(class)-1))%len(class)])
			}
		}
		return r
	}, text)
}

// unlikeNumber prefers a neighbour, which has as many digits and another remainder for any divisor.
func (d *draw) unlikeNumber(v value) value {
	n, _ := strconv.ParseInt(string(v), 10, 64)
	other := v
	for _, neighbour := range []int64{n + 1, n - 1} {
		inRange := d.args[0].Int() <= neighbour && neighbour < d.args[1].Int()
		if inRange && (bytes.Equal(other, v) || len(other) != len(v)) {
			other = encode(neighbour)
		}
	}
	return other
}

// variations renders the survey again with some draws changed. A draw has one changed value for all the renders.
type variations struct {
	survey *survey
	values map[variant]value
}

type variant struct {
	key, args string
	changed   bool
}

func (x *variations) render(changed map[*draw]bool) (*trial, error) {
	return x.survey.sites.try(x.survey.render, choices{value: func(d *draw) value {
		surveyed := x.survey.trial.byKey[d.key]
		id := variant{d.key, d.argsDigest(), changed[surveyed]}
		sameArgs := surveyed != nil && surveyed.argsDigest() == id.args
		switch {
		case sameArgs && !id.changed:
			return surveyed.value
		case x.values[id] != nil:
		case sameArgs:
			x.values[id] = d.unlike(surveyed.value)
		default:
			x.values[id] = d.quick()
		}
		return x.values[id]
	}})
}
