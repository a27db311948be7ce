package e2e

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/cespare/xxhash/v2"
)

type (
	object = map[string]any
	list   = []any
)

// unset leaves a field out.
type unset struct{}

// chooser makes one version of a chart's objects. Each choice has a name, and most stay as they were in the version before.
type chooser struct {
	seed    uint64
	version int
	name    string
}

func (c chooser) in(name any) chooser {
	c.name += fmt.Sprint("/", name)
	return c
}

// lasting is for choices that no version may change, as in an immutable field.
func (c chooser) lasting() chooser {
	c.version = 0
	return c
}

func (c chooser) random() *rand.Rand {
	at := func(version int) *rand.Rand {
		return rand.New(rand.NewPCG(c.seed, xxhash.Sum64String(fmt.Sprint(c.name, version))))
	}
	for version := c.version; ; version-- {
		if r := at(version); r.IntN(3) == 0 || version == 0 {
			return r
		}
	}
}

func (c chooser) one(name string, options ...any) any {
	return options[c.in(name).random().IntN(len(options))]
}

// maybe is one, or else no field.
func (c chooser) maybe(name string, options ...any) any {
	return c.one(name, append(options, unset{})...)
}

// some picks at least a few of the items, in any order.
func (c chooser) some(name string, least int, items ...any) list {
	r := c.in(name).random()
	items = slices.Clone(items)
	r.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items[:least+r.IntN(len(items)-least+1)]
}

func (c chooser) labels(name string, least int) object {
	labels := object{}
	for _, key := range c.some(name, least, "app", "tier", "example.com/part") {
		labels[key.(string)] = c.in(name).one(key.(string), "a", "b", "")
	}
	return labels
}

func (c chooser) selector(name string) any {
	return c.one(name, object{}, object{"matchLabels": c.labels(name+"1", 1)}, object{
		"matchLabels": c.in(name).maybe("labels", c.labels(name+"1", 1)),
		"matchExpressions": c.some(name+"2", 0,
			object{"key": "zone", "operator": "Exists"}, object{"key": "zone", "operator": "In", "values": c.some(name+"3", 1, "x", "y")}),
	})
}

func (c chooser) container(name string, volumes list) object {
	c = c.in(name)
	variable := func(name string) any {
		fromField := object{"name": name, "valueFrom": object{"fieldRef": object{"fieldPath": "metadata.name"}}}
		return c.one("env"+name, object{"name": name, "value": c.one("value"+name, "1", "2", "")}, fromField)
	}
	var mounts list
	for i, volume := range volumes {
		name := volume.(object)["name"]
		mounts = append(mounts, object{"name": name, "mountPath": fmt.Sprint("/", name), "readOnly": c.maybe(fmt.Sprint("readOnly", i), true, false)},
			object{"name": name, "mountPath": fmt.Sprint("/again-", name), "subPath": "part"})
	}
	return object{
		"name": name, "image": c.one("image", "example.com/a:1", "example.com/a:2", "example.com/a:latest"),
		"imagePullPolicy": c.maybe("pull", "Never", "", unset{}),
		"args":            c.maybe("hasArgs", c.some("args", 0, "-a", "-b", "-b", "-c")),
		"env":             c.maybe("hasEnv", c.some("env", 0, variable("A"), variable("B"), variable("C"), c.one("twice", variable("D"), object{"name": "A", "value": "again"}))),
		"ports": c.maybe("hasPorts", c.some("ports", 0, object{"containerPort": 53, "name": c.maybe("portName", "dns")},
			object{"containerPort": 53, "protocol": "UDP"}, object{"containerPort": c.one("port", 80, 81), "name": "http"})),
		"volumeMounts": c.some("mounts", 0, mounts...),
		"resources":    c.maybe("resources", object{}, object{"limits": object{"cpu": c.one("cpu", "0.5", 1), "memory": c.maybe("memory", "1024Mi")}}),
		"securityContext": c.maybe("security", object{
			"allowPrivilegeEscalation": c.maybe("escalation", false, true), "runAsUser": c.maybe("user", 0, 1000),
			"capabilities": c.maybe("capabilities", object{"drop": c.some("drop", 0, "ALL", "NET_RAW")}),
		}),
		"readinessProbe": c.maybe("probe", object{"httpGet": object{"port": 80}, "initialDelaySeconds": c.maybe("delay", 0, 5)},
			object{"tcpSocket": object{"port": 80}}, object{"exec": object{"command": list{"true"}}, "periodSeconds": 3}),
	}
}

func (c chooser) pod(restartPolicy any) object {
	volume := func(name string) any {
		return c.one("volume"+name, object{"name": name, "emptyDir": object{}}, object{"name": name, "configMap": object{"name": "settings"}},
			object{"name": name, "secret": object{"secretName": "credentials", "optional": c.maybe("optional", false, true)}})
	}
	volumes := c.some("volumes", 0, volume("one"), volume("two"))
	return object{
		"metadata": object{"labels": object{"app": "web", "track": c.maybe("track", "a", "b")}, "annotations": c.maybe("notes", c.labels("annotations", 0))},
		"spec": object{
			"restartPolicy": restartPolicy, "volumes": volumes,
			"containers":         c.some("containers", 1, c.container("main", volumes), c.container("side", volumes)),
			"initContainers":     c.some("init", 0, object{"name": "init", "image": "example.com/init:1"}),
			"serviceAccountName": c.maybe("account", "one", "two"), "automountServiceAccountToken": c.maybe("token", false, true),
			"hostPID": c.maybe("hostPID", false, true), "terminationGracePeriodSeconds": c.maybe("grace", 0, 5),
			"nodeSelector":     c.maybe("hasNodes", c.labels("nodes", 0)),
			"imagePullSecrets": c.maybe("hasPull", c.some("pullSecrets", 0, object{"name": "one"}, object{"name": "two"})),
			"tolerations": c.maybe("hasTolerations", c.some("tolerations", 0, object{"key": "a", "operator": "Exists"},
				object{"key": "a", "operator": "Exists", "effect": "NoSchedule"}, object{"key": "b", "value": c.one("tolerated", "x", "y")})),
			"hostAliases": c.maybe("hasAliases", c.some("aliases", 0, object{"ip": "192.0.2.1", "hostnames": c.some("hosts", 1, "a", "b")})),
		},
	}
}

func (c chooser) service() object {
	port := func(name string, number any, protocol any) any {
		return object{"name": name, "port": number, "protocol": protocol, "targetPort": c.maybe("target"+name, 8080, "http")}
	}
	return object{
		"type": c.maybe("type", "ClusterIP", "NodePort"), "selector": c.maybe("hasSelector", c.labels("selector", 1)),
		"sessionAffinity": c.maybe("affinity", "None", "ClientIP"), "publishNotReadyAddresses": c.maybe("publish", false, true),
		"ports": c.one("named", list{object{"port": c.one("only", 80, 81)}}, c.some("ports", 1,
			port("tcp", 443, c.maybe("protocol", "TCP")), port("udp", 443, "UDP"), port(c.one("name", "web", "http").(string), c.one("web", 80, 81), unset{}))),
	}
}

// kinds has the built-in kinds with keyed or atomic lists, and a custom one.
var kinds = map[string]func(c chooser) (apiVersion string, fields object){
	"Deployment": func(c chooser) (string, object) {
		return "apps/v1", object{"spec": object{
			"replicas": c.maybe("replicas", 0, 2), "selector": object{"matchLabels": object{"app": "web"}}, "template": c.pod(unset{}),
			"minReadySeconds": c.maybe("minReady", 0, 5),
			"strategy": c.maybe("strategy", object{}, object{"type": "Recreate"}, object{"type": "RollingUpdate"},
				object{"rollingUpdate": object{"maxSurge": c.one("surge", 1, "50%"), "maxUnavailable": c.maybe("unavailable", 0)}}),
		}}
	},
	"StatefulSet": func(c chooser) (string, object) {
		return "apps/v1", object{"spec": object{
			"serviceName": "web", "selector": object{"matchLabels": object{"app": "web"}}, "template": c.pod(unset{}),
			"updateStrategy":       c.maybe("strategy", object{"type": "OnDelete"}, object{"type": "RollingUpdate"}),
			"volumeClaimTemplates": c.lasting().some("claims", 0, object{"metadata": object{"name": "data"}, "spec": claim}),
		}}
	},
	"CronJob": func(c chooser) (string, object) {
		return "batch/v1", object{"spec": object{
			"schedule": "0 0 * * *", "suspend": c.maybe("suspend", false, true),
			"jobTemplate": object{"spec": object{"backoffLimit": c.maybe("limit", 0, 2), "template": c.pod("Never")}},
		}}
	},
	"Service": func(c chooser) (string, object) { return "v1", object{"spec": c.service()} },
	"PodDisruptionBudget": func(c chooser) (string, object) {
		budget := c.one("budget", "maxUnavailable", "minAvailable").(string)
		return "policy/v1", object{"spec": object{"selector": c.selector("selector"), budget: c.one("count", 0, 1, "50%")}}
	},
	"NetworkPolicy": func(c chooser) (string, object) {
		ports := c.some("ports", 0, object{"port": 53}, object{"port": 53, "protocol": "UDP"})
		return "networking.k8s.io/v1", object{"spec": object{
			"podSelector": c.selector("pods"), "egress": c.maybe("egress", list{}, list{object{}}, list{object{"ports": ports}}),
			"ingress": c.maybe("hasIngress", c.some("ingress", 0, object{"ports": ports}, object{"from": list{object{"namespaceSelector": c.selector("from")}}})),
		}}
	},
	"HorizontalPodAutoscaler": func(c chooser) (string, object) {
		metric := func(name string) any {
			return object{"type": "Resource", "resource": object{"name": name, "target": object{"type": "Utilization", "averageUtilization": c.one(name, 50, 70)}}}
		}
		return "autoscaling/v2", object{"spec": object{
			"scaleTargetRef": object{"apiVersion": "apps/v1", "kind": "Deployment", "name": "other"}, "maxReplicas": c.one("most", 3, 4),
			"metrics":  c.maybe("hasMetrics", c.some("metrics", 1, metric("cpu"), metric("memory"))),
			"behavior": c.maybe("behavior", object{"scaleDown": object{"stabilizationWindowSeconds": c.one("window", 0, 60)}}),
		}}
	},
	"Role": func(c chooser) (string, object) {
		rule := object{"apiGroups": list{""}, "resources": c.some("resources", 1, "pods", "services"), "verbs": c.some("verbs", 1, "get", "list")}
		narrow := maps.Clone(rule)
		narrow["resourceNames"] = list{"one"}
		return "rbac.authorization.k8s.io/v1", object{"rules": c.some("rules", 0, rule, narrow)}
	},
	"RoleBinding": func(c chooser) (string, object) {
		return "rbac.authorization.k8s.io/v1", object{
			"roleRef": object{"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "role"},
			"subjects": c.some("subjects", 0, object{"kind": c.one("kind", "User", "Group", "ServiceAccount"), "name": "one"},
				object{"kind": "ServiceAccount", "name": c.one("account", "one", "two"), "namespace": "default"}),
		}
	},
	"ServiceAccount": func(c chooser) (string, object) {
		return "v1", object{
			"automountServiceAccountToken": c.maybe("token", false, true),
			"imagePullSecrets":             c.maybe("hasPull", c.some("pull", 0, object{"name": "one"}, object{"name": "two"})),
		}
	},
	"ConfigMap": func(c chooser) (string, object) {
		return "v1", object{"data": c.maybe("data", object{"a": c.maybe("a", "", "1", nil), "z": c.maybe("z", "one\ntwo \n", "one\n\n", "<&>")})}
	},
	"Secret": func(c chooser) (string, object) {
		return "v1", object{"stringData": object{"a": c.maybe("a", "", "x"), "b": c.maybe("b", "y")}, "data": object{"c": c.maybe("c", "eg==")}}
	},
	"PersistentVolumeClaim": func(chooser) (string, object) { return "v1", object{"spec": claim} },
	"Gadget": func(c chooser) (string, object) {
		part := func(name string) any {
			return object{"name": name, "size": c.maybe("size"+name, 0, 1.5), "on": c.maybe("on"+name, false, true)}
		}
		return sharedGroup + "/v1", object{"spec": object{
			"parts": c.maybe("hasParts", c.some("parts", 0, part("a"), part("b"), part("b"))), "text": c.maybe("text", "", "x", list{"x"}),
			"grid":    c.maybe("hasGrid", c.some("grid", 0, list{}, list{1, 2}, object{"a": 1}, object{"a": 1, "b": false})),
			"options": c.maybe("hasOptions", c.labels("options", 0), "none"),
		}}
	},
}

var claim = object{"accessModes": list{"ReadWriteOnce"}, "resources": object{"requests": object{"storage": "1Gi"}}}

// objects makes the chart's objects, by name.
func (c chooser) objects() map[string]object {
	all, names := map[string]object{}, slices.Sorted(maps.Keys(kinds))
	for i := range 3 {
		c := c.in(i)
		if c.one("present", true, true, true, false) == false {
			continue
		}
		kind := names[c.lasting().in("kind").random().IntN(len(names))]
		apiVersion, fields := kinds[kind](c)
		annotations := c.labels("annotations", 0)
		annotations["helm.sh/resource-policy"] = c.lasting().one("keep", "keep", unset{}, unset{}, unset{}, unset{})
		fields["apiVersion"], fields["kind"] = apiVersion, kind
		fields["metadata"] = object{"name": fmt.Sprint("object-", i), "labels": c.maybe("hasLabels", c.labels("labels", 0)), "annotations": annotations}
		all[fmt.Sprint("object-", i)] = withoutUnset(fields).(object)
	}
	for i := range c.lasting().one("hooks", 0, 0, 1, 2).(int) {
		name := fmt.Sprint("hook-", i)
		all[name] = withoutUnset(c.in(name).hook(name)).(object)
	}
	return all
}

func (c chooser) hook(name string) object {
	fixed := c.lasting()
	metadata := object{"name": name, "annotations": object{
		"helm.sh/hook": fixed.one("events", "pre-install,pre-upgrade", "post-install,post-upgrade,pre-delete"), "helm.sh/hook-weight": fixed.maybe("weight", "-1", "5"),
		"helm.sh/hook-delete-policy": fixed.maybe("policy", "before-hook-creation", "hook-succeeded", "hook-failed", "before-hook-creation,hook-succeeded"),
	}}
	if fixed.one("runs", true, false, false) == true {
		return hookJob(metadata, c.one("image", "example.com/work:1", "example.com/work:2"))
	}
	return object{"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": object{"a": c.maybe("a", "1", "2"), "b": c.maybe("b", "1")}}
}

func hookJob(metadata object, image any) object {
	pod := object{"restartPolicy": "Never", "containers": list{object{"name": "work", "image": image}}}
	return object{"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": object{"template": object{"spec": pod}}}
}

// withoutUnset also makes a deep copy, in the types that JSON has.
func withoutUnset(value any) any {
	switch value := value.(type) {
	case object:
		out := object{}
		for key, inner := range value {
			if _, isUnset := inner.(unset); !isUnset {
				out[key] = withoutUnset(inner)
			}
		}
		return out
	case list:
		out := list{}
		for _, item := range value {
			out = append(out, withoutUnset(item))
		}
		return out
	case int:
		return int64(value)
	}
	return value
}
