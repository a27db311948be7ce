package localchart

import (
	"reflect"
	"sync"
	"text/template"

	"github.com/Masterminds/sprig/v3"
)

// slowFunctions take up to seconds for a call. Nothing that is rendered here is installed, so each repeats its first result.
var slowFunctions = sync.OnceValue(func() template.FuncMap {
	all, repeating := sprig.TxtFuncMap(), template.FuncMap{}
	for _, name := range []string{"genPrivateKey", "genCA", "genSelfSignedCert", "genSignedCert", "bcrypt", "htpasswd"} {
		function := reflect.ValueOf(all[name])
		var once sync.Once
		var results []reflect.Value
		repeating[name] = reflect.MakeFunc(function.Type(), func(arguments []reflect.Value) []reflect.Value {
			once.Do(func() { results = function.Call(arguments) })
			return results
		}).Interface()
	}
	return repeating
})
