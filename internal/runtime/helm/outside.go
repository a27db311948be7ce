package helm

import (
	"encoding/json"
	"slices"

	"github.com/opwright/opwright/internal/kube"
)

// outsideAnnotation lists the objects that garbage collection cannot reach. It is on the
// resource because foreground deletion may take the release's records before we see them.
const outsideAnnotation = "opwright.io/outside-v1"

// outsideRefs names the objects of a revision, hooks included, that cannot have an owner reference.
func outsideRefs(p *pass, v *revision) []kube.Ref {
	refs := hookRefs(p, v)
	for _, t := range v.targets {
		if !isKept(t.object) {
			refs = append(refs, t.ref)
		}
	}
	// The copy is short, and this is kept for each resource.
	return append([]kube.Ref(nil), slices.DeleteFunc(refs, p.Owner.CanReference)...)
}

func notedOutside(p *pass) (refs []kube.Ref) {
	// A damaged list is as good as none, and is written anew.
	_ = json.Unmarshal([]byte(p.Note(outsideAnnotation)), &refs)
	return refs
}

// noteOutside comes before any of the objects is made.
func noteOutside(p *pass, refs []kube.Ref) error {
	if len(refs) == 0 {
		return nil
	}
	return writeOutside(p, without(append(notedOutside(p), refs...), nil))
}

// trimOutside forgets the objects that the deployed revision does not have, once they are gone or are not to be deleted.
func trimOutside(p *pass, deployed []kube.Ref) error {
	noted := notedOutside(p)
	var gone []kube.Ref
	for _, ref := range without(noted, deployed) {
		live, err := p.Acting.FindServed(p.ctx, ref)
		if err == nil && (live == nil || live.GetDeletionTimestamp() != nil || !p.marks.isClaimed(live) || isKept(live)) {
			gone = append(gone, ref)
		}
	}
	return writeOutside(p, without(noted, gone))
}

func writeOutside(p *pass, refs []kube.Ref) error {
	var text []byte
	if len(refs) > 0 {
		text, _ = json.Marshal(refs)
	}
	if string(text) == p.Note(outsideAnnotation) {
		return nil
	}
	return p.Annotate(p.ctx, outsideAnnotation, string(text))
}
