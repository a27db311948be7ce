package bundle

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/opwright/opwright/internal/kube/objects"
)

const (
	validatingKind = "ValidatingWebhookConfiguration"
	mutatingKind   = "MutatingWebhookConfiguration"
	// Where OLM mounts the certificate that it issues.
	certificateFolder = "/tmp/k8s-webhook-server/serving-certs"
)

func (a *assembly) describeWebhooks() (all []v1alpha1.WebhookDescription, err error) {
	for _, object := range a.webhooks {
		// A validating one has the same fields but one.
		var configuration admissionv1.MutatingWebhookConfiguration
		if err := object.Into(&configuration); err != nil {
			return nil, err
		}
		for _, webhook := range configuration.Webhooks {
			if webhook.ClientConfig.Service == nil {
				a.Warn("the webhook %s is left out, because OLM serves only those that have a Service", webhook.Name)
			} else {
				all = append(all, a.describeAdmission(object, webhook))
			}
		}
	}
	conversions, err := a.describeConversions()
	all = append(all, conversions...)
	slices.SortStableFunc(all, func(a, b v1alpha1.WebhookDescription) int { return cmp.Compare(a.GenerateName, b.GenerateName) })
	return all, err
}

func (a *assembly) describeAdmission(configuration objects.Object, w admissionv1.MutatingWebhook) v1alpha1.WebhookDescription {
	d := v1alpha1.WebhookDescription{
		Type: v1alpha1.ValidatingAdmissionWebhook, GenerateName: w.Name, WebhookPath: w.ClientConfig.Service.Path, Rules: w.Rules,
		FailurePolicy: w.FailurePolicy, MatchPolicy: w.MatchPolicy, ObjectSelector: w.ObjectSelector, TimeoutSeconds: w.TimeoutSeconds,
		SideEffects: cmp.Or(w.SideEffects, new(admissionv1.SideEffectClassNone)), AdmissionReviewVersions: w.AdmissionReviewVersions,
	}
	if configuration.GetKind() == mutatingKind {
		d.Type, d.ReinvocationPolicy = v1alpha1.MutatingAdmissionWebhook, w.ReinvocationPolicy
	}
	if len(d.AdmissionReviewVersions) == 0 {
		d.AdmissionReviewVersions = []string{"v1beta1"}
	}
	if w.NamespaceSelector.Size() > 0 {
		a.Warn("the webhook %s loses its namespaceSelector: under OLM it serves the namespaces of the OperatorGroup", w.Name)
	}
	if len(w.MatchConditions) > 0 {
		a.Warn("the webhook %s loses its matchConditions, which OLM has no field for", w.Name)
	}
	if !a.aim(&d, w.ClientConfig.Service.Name, w.ClientConfig.Service.Port) {
		a.Warn("the input lacks the Service of the webhook %s, so its Deployment is taken to be %s", w.Name, d.DeploymentName)
	}
	return d
}

func (a *assembly) describeConversions() (all []v1alpha1.WebhookDescription, err error) {
	byEndpoint := map[string]int{}
	for _, crd := range a.crds {
		conversion := crd.Spec.Conversion
		if conversion == nil || conversion.Webhook == nil || conversion.Webhook.ClientConfig == nil || conversion.Webhook.ClientConfig.Service == nil {
			continue
		}
		service := conversion.Webhook.ClientConfig.Service
		d := v1alpha1.WebhookDescription{
			Type: v1alpha1.ConversionWebhook, WebhookPath: cmp.Or(service.Path, new("/")),
			SideEffects: new(admissionv1.SideEffectClassNone), AdmissionReviewVersions: conversion.Webhook.ConversionReviewVersions,
		}
		if !a.aim(&d, service.Name, service.Port) {
			return nil, fmt.Errorf("the CRD %s is converted by the Service %s, which the input lacks: add it", crd.Name, service.Name)
		}
		endpoint := fmt.Sprint(service.Name, ":", d.ContainerPort, *d.WebhookPath)
		if _, known := byEndpoint[endpoint]; !known {
			byEndpoint[endpoint], all = len(all), append(all, d)
		}
		shared := &all[byEndpoint[endpoint]]
		shared.ConversionCRDs, shared.GenerateName = slices.Sorted(slices.Values(append(shared.ConversionCRDs, crd.Name))), "c"
		for _, name := range shared.ConversionCRDs {
			shared.GenerateName += strings.Split(name, ".")[0]
		}
		shared.GenerateName += ".kb.io"
	}
	return all, nil
}

// aim finds the Deployment and the ports behind a Service, and reports whether the input has that Service.
func (a *assembly) aim(d *v1alpha1.WebhookDescription, name string, port *int32) bool {
	d.DeploymentName = strings.TrimSuffix(name, "-service")
	var service corev1.Service
	i := slices.IndexFunc(a.own, func(o objects.Object) bool { return o.GetKind() == "Service" && o.GetName() == name })
	if i < 0 || a.own[i].Into(&service) != nil {
		return false
	}
	for _, deployment := range slices.Backward(a.deployments) {
		if len(service.Spec.Selector) > 0 && labels.SelectorFromSet(service.Spec.Selector).Matches(labels.Set(deployment.Spec.Template.Labels)) {
			d.DeploymentName = deployment.Name
		}
	}
	for _, each := range service.Spec.Ports {
		if each.Port == *cmp.Or(port, new(int32(443))) {
			d.ContainerPort, d.TargetPort = each.Port, new(cmp.Or(each.TargetPort, intstr.FromInt32(each.Port)))
		}
	}
	return true
}

// dropCertificateVolumes removes what would keep a pod waiting for cert-manager, whose Certificate no bundle can hold.
func (a *assembly) dropCertificateVolumes(pod *corev1.PodSpec) {
	pod.Volumes = slices.DeleteFunc(pod.Volumes, func(volume corev1.Volume) (dropped bool) {
		issues := func(o objects.Object) bool {
			secret, _, _ := unstructured.NestedString(o.Object, "spec", "secretName")
			return o.GetKind() == "Certificate" && volume.Secret != nil && secret == volume.Secret.SecretName
		}
		if !slices.ContainsFunc(a.dropped, issues) {
			return false
		}
		for i := range pod.Containers {
			mounts := &pod.Containers[i].VolumeMounts
			isOLMs := func(m corev1.VolumeMount) bool { return m.Name == volume.Name && m.MountPath == certificateFolder }
			dropped = dropped || slices.ContainsFunc(*mounts, isOLMs)
			*mounts = slices.DeleteFunc(*mounts, isOLMs)
		}
		if dropped {
			a.Warn("the volume %s is left out, because OLM mounts its own certificate at %s", volume.Name, certificateFolder)
		}
		return dropped
	})
}
