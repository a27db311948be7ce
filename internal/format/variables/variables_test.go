package variables_test

import (
	"encoding/json"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/opwright/opwright/internal/format/variables"
)

func TestSnake(t *testing.T) {
	for key, want := range map[string]string{
		"serviceAccountName": "service_account_name", "myJSONData": "my_json_data", "xRay": "x_ray", "vCPU": "vcpu", "podCIDRs": "pod_cid_rs",
		"Replicas": "_replicas", "NO_PROXY": "_no_proxy", "IPAddress": "ip_address", "URL": "__url", "Url": "url",
		"loadBalancerIPs": "load_balancer_ips", "useHTTPS": "use_http_s", "enableIPv6": "enable_ip_v6", "hostIPC": "host_ip_c",
		"HTTP_PROXY": "http__proxy", "SKIP_TLS": "_sk_ip__tls", "sizeK8sBuckets": "size_k8s_buckets", "s3Bucket": "s3_bucket",
		"s3ARN": "s3arn", "x509v3": "x_509_v3", "app.kubernetes.io/part-of": "app.kubernetes.io/part_of",
		"": "", " ": "", "größeMax": "größe_max", "already_snake": "already_snake",
	} {
		if got := variables.Snake(key); got != want {
			t.Errorf("%q becomes %q, want %q", key, got, want)
		}
	}
}

func of(t *testing.T, spec string, options variables.Options) (map[string]string, []string, error) {
	resource := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte("{apiVersion: my-app.io/v1, kind: WebSite, metadata: {name: a, namespace: b}, "+spec+"}"), resource); err != nil {
		t.Fatal(err)
	}
	found, err := variables.Of(resource, options)
	texts := map[string]string{}
	for _, group := range []map[string]any{found.Spec, found.Resource} {
		for name, value := range group {
			text, _ := json.Marshal(value)
			texts[name] = string(text)
		}
	}
	return texts, found.Notes, err
}

func TestVariables(t *testing.T) {
	got, notes, err := of(t, `spec: {myList: [{innerKey: 1}], fooBar: 1, foo_bar: 2, ansibleHost: x, ansible_operator_meta: x}`, variables.Options{SnakeCase: true})
	if err != nil || len(notes) != 3 {
		t.Errorf("got the notes %q and the error %v", notes, err)
	}
	for name, want := range map[string]string{
		"my_list": `[{"inner_key":1}]`, "foo_bar": "2", "ansible_host": "", "ansible_operator_meta": `{"name":"a","namespace":"b"}`,
		"_my_app_io_website_spec": `{"ansibleHost":"x","ansible_operator_meta":"x","fooBar":1,"foo_bar":2,"myList":[{"innerKey":1}]}`,
	} {
		if got[name] != want {
			t.Errorf("%s is %s, want %s", name, got[name], want)
		}
	}
}

func TestAllTextIsMarked(t *testing.T) {
	got, _, _ := of(t, "spec: {keepCase: [x]}", variables.Options{MarkUnsafe: true})
	if got["keepCase"] != `[{"__ansible_unsafe":"x"}]` || !strings.Contains(got["_my_app_io_website"], `"name":{"__ansible_unsafe":"a"}`) {
		t.Errorf("got %v", got)
	}
}

func TestNoSpecIsAnEmptyOne(t *testing.T) {
	if got, _, err := of(t, "", variables.Options{}); err != nil || got["_my_app_io_website_spec"] != "{}" {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestOddKeysAreRefusedByName(t *testing.T) {
	for spec, want := range map[string]string{
		`{"": 1}`: `the key "" in spec`, `{a: {__ansible_vault: x}}`: `"__ansible_vault" in spec.a`, `{a: {"{{ 1 }}": 1}}`: `"{{ 1 }}" in spec.a`,
		`{a: {"#JINJA2:x": 1}}`: `"#JINJA2:x" in spec.a`, `{a: {"b{": 1}}`: `"b{" in spec.a`,
		"{}, status: " + strings.Repeat("[", 102) + strings.Repeat("]", 102): "status is nested more than 100 levels",
	} {
		if _, _, err := of(t, "spec: "+spec, variables.Options{SnakeCase: true, MarkUnsafe: true}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s gives the error %v, want %s", spec, err, want)
		}
	}
}

func TestNotesAreFewAndShort(t *testing.T) {
	spec := "spec: {" + strings.Repeat("k", 1000) + ": [" + strings.Repeat("{fooBar: 1, foo_bar: 1},", 100) + "]}"
	_, notes, err := of(t, spec, variables.Options{SnakeCase: true})
	if err != nil || len(notes) != 10 || len(notes[0]) > 300 || !strings.Contains(notes[0], "in spec.kkk") {
		t.Errorf("got the notes %q and the error %v", notes, err)
	}
}
