package journal

import (
	"slices"
	"strconv"
	"testing"
)

func TestManyCausesHideNoTypeOfCause(t *testing.T) {
	var causes []Cause
	for i := range 100 {
		causes = Add(causes, Cause{Dependent, strconv.Itoa(i)})
	}
	edit := Cause{Edited, "spec.size changed"}
	if causes = Add(causes, edit); len(causes) != maxCauses+1 || !slices.Contains(causes, edit) {
		t.Errorf("the causes are %v", causes)
	}
}
