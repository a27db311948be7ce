package main

import (
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/status"
)

const period = time.Second

func helmStory(s *stage) []scene {
	greeter, settings := sample("demo.opwright.io/v1", "Greeter"), sample("v1", "ConfigMap")
	secret, deployment := sample("v1", "Secret"), sample("apps/v1", "Deployment")
	r := &release{stage: s, secret: secret}
	return []scene{
		{"Install: create a Greeter, whose chart draws a random password at every render", inOrder(
			func() error { return s.create("sample.yaml") },
			func() error { return s.await(greeter, "is Ready", isReady) },
			func() error { return s.tell("Installed") },
			r.expect(1),
		)},
		{"Change: set spec.greeting", inOrder(
			func() error { return s.patch(greeter, `{"spec":{"greeting":"bonjour"}}`) },
			func() error { return s.awaitData(settings, "greeting", "bonjour") },
			func() error { return s.tell("Upgraded") },
			r.expect(2),
		)},
		{"Drift: edit the ConfigMap and delete the Deployment behind the operator's back", inOrder(
			func() error { return s.patch(settings, `{"data":{"greeting":"tampered"}}`) },
			func() error { return s.awaitData(settings, "greeting", "bonjour") },
			func() error { return s.tell("Repaired") },
			func() error { return s.delete(deployment) },
			func() error {
				return s.await(deployment, "is back", func(o *unstructured.Unstructured) bool { return o != nil })
			},
			func() error { return s.tell("Repaired") },
			r.expect(2),
		)},
		{fmt.Sprintf("Idle: change nothing, with a periodic pass every %s", period), inOrder(
			func() error { return s.expectNoRequests(5 * period) },
			r.expect(2),
		)},
		{"Delete the Greeter", inOrder(
			func() error { return s.delete(greeter) },
			func() error { return s.awaitGone(greeter, deployment, settings, secret) },
			func() error { return s.tell("Uninstalled") },
		)},
	}
}

func isReady(o *unstructured.Unstructured) bool {
	return o != nil && status.Find(o, "Ready").Status == metav1.ConditionTrue
}

type release struct {
	*stage
	secret   kube.Ref
	password string
}

// expect checks the number of revisions, and that the password is still the first one.
func (r *release) expect(revisions int) func() error {
	return func() error {
		records, err := r.Core.Secrets(namespace).List(r.ctx, metav1.ListOptions{LabelSelector: "owner=helm"})
		if err != nil {
			return err
		}
		secret, err := r.Find(r.ctx, r.secret)
		switch password := data(secret, "password"); {
		case err != nil:
			return err
		case len(records.Items) != revisions:
			return fmt.Errorf("the release has %d revisions, expected %d", len(records.Items), revisions)
		case password == "" || r.password != "" && password != r.password:
			return errors.New("the password was lost")
		case r.password == "":
			r.password = password
			say("The release is at revision %d, and its Secret has a password.", len(records.Items))
		default:
			say("The release is at revision %d, and the password is unchanged.", len(records.Items))
		}
		return nil
	}
}
