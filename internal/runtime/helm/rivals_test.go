package helm

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/apply"
)

func TestOnlyAnItemThatComesStraightBackIsThePlatforms(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		account, item := kube.Ref{Kind: "ServiceAccount", Name: "a"}, apply.Item{List: "imagePullSecrets", Name: "registry"}
		var r rivals
		for i, step := range []struct {
			pause   time.Duration
			insists bool
		}{{0, false}, {time.Hour, false}, {time.Hour, false}, {time.Second, false}, {time.Second, true}} {
			time.Sleep(step.pause)
			if got := r.insistOn(account, item); got != step.insists {
				t.Errorf("at its appearance %d, insists is %t", i+1, got)
			}
			r.removed(account, []apply.Item{item})
		}
		if r.insistOn(kube.Ref{Kind: "ServiceAccount", Name: "b"}, item) {
			t.Error("what is known of one object counts for another")
		}
	})
}
