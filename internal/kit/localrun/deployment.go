package localrun

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/internal/kit/generate"
	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/objects"
)

var (
	// placeholder is a value that a project fills in with envsubst before it deploys.
	placeholder = regexp.MustCompile(`^\$\{(\w+)\}$`)
	// reference is how Kubernetes lets arguments and variables name a variable, and how that is escaped.
	reference = regexp.MustCompile(`\$\$|\$\([\w.-]+\)`)
	// Flags that make sense only in a pod.
	podFlag = regexp.MustCompile(
		`^--?(leader-elect|enable-leader-election|metrics-|health-probe|webhook-|proxy-port|zap-encoder|shards)`)
)

func (o *Operator) readDeployment() error {
	deployment, fields, err := generate.Manager(o.Manifests)
	if err != nil {
		return err
	}
	o.Deployment = kube.RefTo(deployment)
	o.Deployment.Namespace = cmp.Or(o.Deployment.Namespace, "default")
	template, _, _ := unstructured.NestedFieldNoCopy(deployment.Object, "spec", "template")
	o.pod, o.container = corev1.Pod{}, corev1.Container{}
	if err := errors.Join(objects.Convert(fields, &o.container), objects.Convert(template, &o.pod)); err != nil {
		return fmt.Errorf("the container of %s: %w", o.Deployment, err)
	}
	o.pod.Namespace, o.pod.Name = o.Deployment.Namespace, "dev"
	o.Account = cmp.Or(o.pod.Spec.ServiceAccountName, "default")
	if o.readsField(fieldPath("annotations", targetNamespaces)) {
		o.bindAsOLM()
	}
	o.takeSettings()
	return nil
}

// takeSettings works out the variables and the arguments that the container would have in the pod.
func (o *Operator) takeSettings() {
	variables := o.environment(o.container, o.podFields())
	maps.Copy(o.Variables, variables)
	o.Variables["TMPDIR"], o.Args = o.Scratch, arguments(o.container.Args, variables)
	o.findWatchesFile()
}

func fieldPath(section, key string) string { return "metadata." + section + "['" + key + "']" }

// podFields has what the pod can read of itself, by the paths of the downward API.
func (o *Operator) podFields() map[string]string {
	fields := map[string]string{
		"metadata.namespace": o.pod.Namespace, "metadata.name": o.pod.Name, "spec.serviceAccountName": o.Account,
	}
	if watchesOnlyItsOwn(o.csv()) {
		fields[fieldPath("annotations", targetNamespaces)] = o.pod.Namespace
	}
	for section, values := range map[string]map[string]string{"annotations": o.pod.Annotations, "labels": o.pod.Labels} {
		for key, value := range values {
			fields[fieldPath(section, key)] = value
		}
	}
	return fields
}

func (o *Operator) environment(container corev1.Container, fields map[string]string) map[string]string {
	variables := map[string]string{}
	for _, from := range container.EnvFrom {
		var data map[string]string
		if from.ConfigMapRef != nil {
			data = o.dataOf("ConfigMap", from.ConfigMapRef.Name)
		} else if from.SecretRef != nil {
			data = o.dataOf("Secret", from.SecretRef.Name)
		}
		for key, value := range data {
			variables[from.Prefix+key] = value
		}
	}
	for _, variable := range container.Env {
		if variable.ValueFrom == nil {
			variables[variable.Name] = fillIn(expand(variable.Value, variables))
		} else if value, isKnown := o.valueFrom(variable.ValueFrom, fields); isKnown {
			variables[variable.Name] = value
		} else {
			o.Say("%s comes from an object that is not in the manifests, so here it comes from your environment", variable.Name)
		}
	}
	return variables
}

func (o *Operator) valueFrom(from *corev1.EnvVarSource, fields map[string]string) (value string, isKnown bool) {
	switch {
	case from.FieldRef != nil:
		return fields[from.FieldRef.FieldPath], true
	case from.ConfigMapKeyRef != nil:
		value, isKnown = o.dataOf("ConfigMap", from.ConfigMapKeyRef.Name)[from.ConfigMapKeyRef.Key]
	case from.SecretKeyRef != nil:
		value, isKnown = o.dataOf("Secret", from.SecretKeyRef.Name)[from.SecretKeyRef.Key]
	}
	return value, isKnown
}

// dataOf reads a ConfigMap or a Secret among the manifests.
func (o *Operator) dataOf(kind, name string) map[string]string {
	i := slices.IndexFunc(o.Manifests, func(each object) bool { return each.GetKind() == kind && each.GetName() == name })
	if i < 0 {
		return nil
	}
	if kind == "ConfigMap" {
		var config corev1.ConfigMap
		_ = objects.Convert(o.Manifests[i].Object, &config)
		return config.Data
	}
	var secret corev1.Secret
	_ = objects.Convert(o.Manifests[i].Object, &secret)
	data := map[string]string{}
	for key, value := range secret.Data {
		data[key] = string(value)
	}
	maps.Copy(data, secret.StringData)
	return data
}

// fillIn takes a placeholder's value from the user's environment, if that has it.
func fillIn(value string) string {
	if match := placeholder.FindStringSubmatch(value); match != nil {
		if given, isSet := os.LookupEnv(match[1]); isSet {
			return given
		}
	}
	return value
}

func expand(text string, variables map[string]string) string {
	return reference.ReplaceAllStringFunc(text, func(found string) string {
		if found == "$$" {
			return "$"
		} else if value, isSet := variables[strings.Trim(found, "$()")]; isSet {
			return value
		}
		return found
	})
}

// arguments are the container's, less those for a pod. A server that it names an address for is turned off.
func arguments(given []string, variables map[string]string) (args []string) {
	for i := 0; i < len(given); i++ {
		arg := given[i]
		if !podFlag.MatchString(arg) {
			args = append(args, expand(arg, variables))
			continue
		}
		name, _, hasValue := strings.Cut(arg, "=")
		if !hasValue && i+1 < len(given) && !strings.HasPrefix(given[i+1], "-") {
			i++
		}
		if strings.HasSuffix(name, "-bind-address") || name == "--metrics-addr" {
			args = append(args, name+"=0")
		}
	}
	return args
}
