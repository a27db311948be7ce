package generated

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"maps"
	"math/big"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/Masterminds/sprig/v3"
)

// family groups the functions whose values are treated alike.
type family uint8

const (
	token       family = iota // any of these can stand for another, whatever its arguments
	derived                   // valid only for the same function and arguments, as are all below
	clock                     // now
	hash                      // slow, and can be made again from its input with no loss
	privateKey                // slow
	certificate               // slow, and expires
)

var generators = map[string]family{
	"randAlphaNum": token, "randAlpha": token, "randAscii": token, "randNumeric": token, "uuidv4": token,
	"randBytes": derived, "randInt": derived, "shuffle": derived,
	"now":      clock,
	"htpasswd": hash, "bcrypt": hash, "encryptAES": derived,
	"genPrivateKey": privateKey,
	"genCA":         certificate, "genCAWithKey": certificate,
	"genSelfSignedCert": certificate, "genSelfSignedCertWithKey": certificate,
	"genSignedCert": certificate, "genSignedCertWithKey": certificate,
}

var mentionsGenerator = regexp.MustCompile(strings.Join(slices.Collect(maps.Keys(generators)), "|"))

func (f family) slow() bool { return f >= hash }

// originals are Helm's own functions, but for those that draw from math/rand.
var originals = func() map[string]any {
	functions := sprig.GenericFuncMap()
	functions["randInt"] = func(low, high int) int { return low + below(high-low) }
	functions["shuffle"] = func(text string) string {
		runes := []rune(text)
		for i := range runes {
			j := below(i + 1)
			runes[i], runes[j] = runes[j], runes[i]
		}
		return string(runes)
	}
	return functions
}()

func below(limit int) int {
	n, _ := rand.Int(rand.Reader, big.NewInt(int64(limit)))
	return int(n.Int64())
}

// value is a function's result as JSON.
type value = json.RawMessage

type keyPair struct{ Cert, Key string }

func encode(result any) value {
	text, _ := json.Marshal(result)
	return text
}

// generate calls the real function.
func generate(function string, args []reflect.Value) value {
	results := reflect.ValueOf(originals[function]).Call(args)
	if len(results) == 2 && !results[1].IsNil() {
		// text/template reports a function's panic as its error.
		panic(results[1].Interface())
	}
	return encode(results[0].Interface())
}

// placeholder stands in for a slow function in renders that only show where values land.
func placeholder(function string, args []reflect.Value) value {
	switch {
	case generators[function] == certificate:
		return encode(keyPair{placeholderBlock("CERTIFICATE"), placeholderBlock("PRIVATE KEY")})
	case generators[function] == privateKey:
		return encode(placeholderBlock("PRIVATE KEY"))
	case function == "htpasswd":
		return encode(args[0].String() + ":" + bcryptPrefix + rand.Text())
	}
	return encode(bcryptPrefix + rand.Text())
}

const (
	bcryptPrefix = "$2a$10$"
	// No real key or certificate is as short as placeholderBytes.
	placeholderBytes = 24
)

func placeholderBlock(kind string) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: []byte(rand.Text()[:placeholderBytes])}))
}

func isPlaceholderBlock(text string) bool {
	block, _ := pem.Decode([]byte(text))
	return block != nil && len(block.Bytes) == placeholderBytes
}

// lenientCustomCert is buildCustomCert for renders in which it may be given placeholders.
var lenientCustomCert = func() any {
	signature := reflect.TypeOf(originals["buildCustomCert"])
	return reflect.MakeFunc(signature, func(args []reflect.Value) []reflect.Value {
		cert, _ := base64.StdEncoding.DecodeString(args[0].String())
		key, _ := base64.StdEncoding.DecodeString(args[1].String())
		return results(signature, encode(keyPair{string(cert), string(key)}))
	}).Interface()
}()

// results turns a value back into what a function of this signature returns.
func results(signature reflect.Type, v value) []reflect.Value {
	result := reflect.New(signature.Out(0))
	if err := json.Unmarshal(v, result.Interface()); err != nil {
		panic(err)
	}
	if signature.NumOut() == 2 {
		return []reflect.Value{result.Elem(), reflect.Zero(signature.Out(1))}
	}
	return []reflect.Value{result.Elem()}
}

// texts gives the strings of a value that may show in the output as they are.
func texts(function string, v value) []string {
	var text string
	var pair keyPair
	switch {
	case generators[function] == certificate && json.Unmarshal(v, &pair) == nil:
		return []string{pair.Cert, pair.Key}
	case generators[function] != clock && json.Unmarshal(v, &text) == nil:
		return []string{text}
	}
	return nil
}

func parseCertificate(text string) *x509.Certificate {
	block, _ := pem.Decode([]byte(text))
	if block == nil {
		return nil
	}
	parsed, _ := x509.ParseCertificate(block.Bytes)
	return parsed
}

// renewal is when two thirds of a certificate's life are over. It is zero for anything else.
func renewal(text string) time.Time {
	parsed := parseCertificate(text)
	if parsed == nil || !parsed.NotAfter.After(parsed.NotBefore) {
		return time.Time{}
	}
	return parsed.NotBefore.Add(parsed.NotAfter.Sub(parsed.NotBefore) / 3 * 2)
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:12])
}

// short is the digest that identities are stored as. Its 48 bits keep the most values that a chart may draw apart.
func short(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return base64.RawURLEncoding.EncodeToString(sum[:6])
}

// shortOrNone is short, but stores nothing for nothing.
func shortOrNone(text string) string {
	if text == "" {
		return ""
	}
	return short(text)
}
