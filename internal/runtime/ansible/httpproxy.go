package ansible

import (
	"cmp"
	"os"
	"strings"
)

// bypassHTTPProxy returns variables that keep Kubernetes modules from sending a run's requests and token to an HTTP proxy.
// NO_PROXY itself must stay as it is: roles copy it into their workloads, which any change would restart.
func bypassHTTPProxy() []string {
	const noProxy, userAgent = "K8S_AUTH_NO_PROXY", "K8S_AUTH_PROXY_HEADERS_USER_AGENT"
	if firstVariable("http_proxy", "HTTP_PROXY", "https_proxy", "HTTPS_PROXY") == "" {
		return nil
	}
	return []string{
		noProxy + "=" + strings.TrimPrefix(firstVariable(noProxy, "no_proxy", "NO_PROXY")+",127.0.0.1", ","),
		// For exec, older Python clients heed that list only if they also have a header for the proxy.
		userAgent + "=" + cmp.Or(os.Getenv(userAgent), "ansible-operator"),
	}
}

func firstVariable(names ...string) (value string) {
	for _, name := range names {
		value = cmp.Or(value, os.Getenv(name))
	}
	return value
}
