package redact

import (
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// These are matched against a key in snake case.
const (
	passwordWords = `(passw(or)?d|pass_?phrase|(^|_)(pass|pw|pwd|pin))s?`
	tokenWords    = `(token|(api|access|private|secret|license|encryption|signing|master|auth|ssh|app|account)_?key)s?`
	secretWords   = `(secret|credential|(^|_)cred)s?`
	keyEnd        = `(_?\d+|_value|_hash|_b64|_base64|_plain)?$`
)

var (
	passwordKey   = regexp.MustCompile(passwordWords + keyEnd)
	credentialKey = regexp.MustCompile(`(` + passwordWords + `|` + tokenWords + `|` + secretWords + `)` + keyEnd)
	// A key such as db_secret may hold the name of a Secret. One such as tls_secret always does, and client_secret never.
	referenceKey = regexp.MustCompile(secretWords + `$`)
	secretsName  = regexp.MustCompile(`(config|configuration|tls|ssl|cert|certificate|pull|password|credentials?|secret_key)_secrets?$`)
	sharedSecret = regexp.MustCompile(`(client|consumer|jwt|shared|session|cookie|csrf|hmac|signing|(^|_)(api|app))_?secrets?$`)
	// Inside a Secret, more keys suggest a credential than do in a spec.
	credentialHint = regexp.MustCompile(passwordWords + `(_|$)|token|secret|credential|(key|auth|salt|cookie)s?(_|$)`)
	// Secrets often hold these beside their credentials.
	descriptiveKey = regexp.MustCompile(`(user|name|host|namespace|database|(^|_)(login|port|db|schema|type|kind|provider|driver|engine|` +
		`(ssl)?mode|scheme|protocol|method|version|region|zone|bucket|domain|realm|server|service|cluster|addr|address|endpoint|ur[li]|` +
		`class|image|instance|project|path|file|dir|env|environment|role|email|enabled|target_session_attrs))s?$`)

	urlAuthority = regexp.MustCompile(`://[^\s/:@]*:([^\s/]+)@`)
	// After a colon, a value without quotes must end the line, or the next word of a sentence would be taken for one.
	assignment = regexp.MustCompile(`([A-Za-z][\w.-]*)["']?[ \t]*(?:[:=][ \t]*(?:"([^"\n]*)"|'([^'\n]*)')|` +
		`=[ \t]*([^\s,;&]+)|:[ \t]+(\S+)\s*$)`)
	// What stands for a variable in a script or a template is no credential.
	placeholder = regexp.MustCompile(`^(\$[({]|\{\{|\$[A-Z_]+$|\$[a-z_]+$)`)
)

// A longer text is not searched for settings, which would be slow and is of no use in an archive or a key.
const longestConfig = 64 << 10

// IsSecret reports whether a value that a Secret has under this key must be masked.
// Only the key can tell a weak password from an ordinary word, so both have a say.
func IsSecret(key, value string) bool {
	key, value = snakeCase(key), strings.TrimSpace(value)
	switch {
	case isSwitch(value):
		return false
	case descriptiveKey.MatchString(key):
		return !isName(value) && !isOrdinary(value) || len(settingsIn(value)) > 0
	case credentialHint.MatchString(key):
		return true
	}
	return len(value) > 1 && !isWord(value)
}

// credentialsIn returns the credentials in a tree of values that is not a Secret's data.
func credentialsIn(key string, value any) (found []string) {
	switch value := value.(type) {
	case map[string]any:
		for field, item := range value {
			found = append(found, credentialsIn(keyOf(key, field, value), item)...)
		}
	case []any:
		for _, item := range value {
			found = append(found, credentialsIn(key, item)...)
		}
	case string:
		if isCredential(key, value) {
			return withLines(key, value)
		}
		return settingsIn(value)
	case int, int64, float64:
		if text := scalarText(value); len(text) >= shortestBare && passwordKey.MatchString(snakeCase(key)) {
			return []string{text}
		}
	}
	return found
}

// keyOf returns the key that says what a field of a map holds, which is not always the field's own.
func keyOf(parent, field string, fields map[string]any) string {
	name, isNamed := fields["name"].(string)
	switch {
	case field == "value" && isNamed:
		return name
	case field == "value", strings.HasSuffix(strings.ToLower(parent), "passwords"):
		return parent
	case field == "secretKey" && fields["secretName"] != nil, field == "secret_key" && fields["secret_name"] != nil:
		// Beside the name of a Secret, this is the name of one of its keys.
		return "existing_" + field
	}
	return field
}

func isCredential(key, value string) bool {
	key = snakeCase(key)
	switch {
	case !hasCredentialWord(key) || !credentialKey.MatchString(key) || isSwitch(value):
		return false
	case strings.Contains(key, "existing") && !passwordKey.MatchString(key):
		return false
	case key == "pwd" && strings.HasPrefix(value, "/"), strings.HasSuffix(key, "proxy_pass"):
		// These are the shell's working directory and NGINX's backend.
		return false
	case secretsName.MatchString(key):
		return !nameShape.MatchString(value)
	case referenceKey.MatchString(key) && !sharedSecret.MatchString(key):
		return !isSecretName(value)
	}
	return true
}

// hasCredentialWord spares most texts the regular expressions. Each credential's key has one of these.
func hasCredentialWord(lowerCase string) bool {
	return slices.ContainsFunc([]string{"pass", "pw", "pin", "token", "key", "secret", "cred"}, func(word string) bool {
		return strings.Contains(lowerCase, word)
	})
}

// settingsIn returns the credentials that a URL, a connection string or a configuration file has inside it.
func settingsIn(text string) (found []string) {
	if len(text) > longestConfig || !strings.ContainsAny(text, ":=") {
		return nil
	}
	var document map[string]any
	if text[0] == '{' && json.Unmarshal([]byte(text), &document) == nil {
		return credentialsIn("", document)
	}
	for line := range strings.Lines(text) {
		for _, match := range urlAuthority.FindAllStringSubmatch(line, -1) {
			found = append(found, match[1])
			if plain, err := url.PathUnescape(match[1]); err == nil {
				found = append(found, plain)
			}
		}
		if hasCredentialWord(strings.ToLower(line)) {
			found = append(found, assignedIn(line)...)
		}
	}
	return slices.DeleteFunc(found, placeholder.MatchString)
}

func assignedIn(line string) (found []string) {
	// A URL's query has settings of its own, even where the URL is the value of another.
	for part := range strings.SplitSeq(line, "?") {
		for _, match := range assignment.FindAllStringSubmatch(part, -1) {
			if value := strings.Join(match[2:], ""); len(value) >= shortestBare && isCredential(match[1], value) {
				found = append(found, value)
			}
		}
	}
	return found
}

func scalarText(value any) string {
	switch value := value.(type) {
	case string:
		return value
	case int:
		return strconv.Itoa(value)
	case int64:
		return strconv.FormatInt(value, 10)
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64)
	}
	return ""
}

// snakeCase gives adminPassword, ADMIN_PASSWORD and admin-password one spelling.
func snakeCase(key string) string {
	snake := make([]byte, 0, len(key)+4)
	for i := range len(key) {
		if i > 0 && isUpper(key[i]) && isLower(key[i-1]) {
			snake = append(snake, '_')
		}
		if isAlphanumeric(key[i]) {
			snake = append(snake, toLower(key[i]))
		} else {
			snake = append(snake, '_')
		}
	}
	return string(snake)
}
