package generated

import (
	"slices"
	"strings"
)

// lifetime says how long a draw's value is kept.
type lifetime uint8

const (
	// unused is for a value that is not known to land anywhere.
	unused lifetime = iota
	// disposable is for a value that only forces a rollout, names a Job or tells the time. It is new at each upgrade.
	disposable
	// echo is for a value drawn by a checksum annotation that renders a Secret's template again. It is kept, or else
	// the pods would roll at each upgrade. It is no credential, so it is never in doubt.
	echo
	lasting
)

func (d *draw) isKept() bool { return d.lifetime >= echo }

func (at spot) forcesRollout() bool {
	path := strings.ToLower(at.path)
	return strings.HasPrefix(path, ".spec.") && !strings.Contains(path, "volumeclaimtemplate") &&
		(strings.Contains(path, "annotations.") || strings.Contains(path, "template.metadata.labels."))
}

// isTransient reports whether nothing is lost when the field changes.
func (at spot) isTransient() bool { return at.path == notesPath || at.forcesRollout() }

func (o object) isJob() bool {
	return o.GetKind() == "Job" || o.GetKind() == "Pod" && o.document.Hook != nil
}

func (v *view) namesJob(at spot) bool { return at.path == namePath && v.objects[at.object].isJob() }

func (v *survey) classify() {
	lastingCalls := map[string]bool{}
	for _, d := range v.trial.draws {
		d.lifetime = v.lifetimeOf(d)
		if d.lifetime == lasting {
			lastingCalls[d.lastCall()] = true
		}
	}
	for _, d := range v.trial.draws {
		isHidden := !slices.ContainsFunc(d.landings, func(l landing) bool { return l.evidence == found })
		isChecksum := isHidden && d.lands(spot.forcesRollout) && d.family() != clock && !d.lands(v.view.namesJob)
		if d.lifetime == disposable && isChecksum && lastingCalls[d.lastCall()] {
			d.lifetime = echo
		}
	}
}

// lastCall is the same for all the draws of one call in the source.
func (d *draw) lastCall() string {
	name, _, _ := strings.Cut(d.key, "#")
	return name
}

func (v *survey) lifetimeOf(d *draw) lifetime {
	switch {
	case len(d.landings) == 0:
		return unused
	case d.lands(v.view.inSecretData):
		return lasting
	case d.family() == clock, !d.lands(func(at spot) bool { return !at.isTransient() }):
		return disposable
	case d.lands(v.view.namesJob) && v.view.onlyServesJobs(d):
		return disposable
	}
	return lasting
}

// accessKinds hold no data, so nothing is lost when they are made again under another name.
var accessKinds = []string{"ServiceAccount", "Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding", "NetworkPolicy"}

// onlyServesJobs reports whether all that a draw lands in is a Job or hook, is there for one, or refers to one.
func (v *view) onlyServesJobs(d *draw) bool {
	jobNames, otherNames, usedByJobs := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, l := range d.landings {
		if l.spot.object < 0 {
			continue
		}
		o, name := v.objects[l.spot.object], v.nameAround(l)
		switch {
		case v.namesJob(l.spot):
			// If the value is the whole name, a field that has the value need not be about the Job.
			jobNames[name] = len(name) > l.end-l.start
		case l.spot.path == namePath:
			otherNames[name] = otherNames[name] || !slices.Contains(accessKinds, o.GetKind())
		case (o.isJob() || o.document.Hook != nil) && !strings.Contains(l.spot.path, "metadata."):
			usedByJobs[name] = true
		}
	}
	return !slices.ContainsFunc(d.landings, func(l landing) bool {
		if l.spot.isTransient() {
			return false
		}
		o, name := v.objects[l.spot.object], v.nameAround(l)
		isJobInput := (o.GetKind() == "ConfigMap" || o.GetKind() == "Secret") && usedByJobs[o.GetName()]
		servesJob := o.isJob() || o.document.Hook != nil || isJobInput || slices.Contains(accessKinds, o.GetKind())
		refersToJob := jobNames[name] && !otherNames[name] && !strings.HasSuffix(l.spot.path, namePath)
		return !servesJob && !refersToJob
	})
}

// nameAround widens a landing to the object name that it may be part of.
func (v *view) nameAround(l landing) string {
	text, start, end := v.text[l.spot], l.start, l.end
	inName := func(b byte) bool { return inWord(b) || b == '-' }
	for start > 0 && inName(text[start-1]) {
		start--
	}
	for end < len(text) && inName(text[end]) {
		end++
	}
	return text[start:end]
}
