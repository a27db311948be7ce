package records

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"sync"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/opwright/opwright/internal/kube"
	"github.com/opwright/opwright/internal/kube/cluster"
)

const (
	// KeySecret is the Secret, in the operator's own namespace, that has the key of the seals.
	KeySecret = "opwright.seal.v1"
	keyField  = "key"
	keyBytes  = 32
	sealBytes = 18
)

// Sealer makes the seals that tell what the operator stored in a record from what a tenant wrote there.
type Sealer struct {
	Client *cluster.Client
	// Namespace is the operator's own. Without one, the key lasts only as long as the process.
	Namespace string

	mu  sync.Mutex
	key []byte
}

// Seal vouches that a resource may have something. Only the first call asks the API server.
func (s *Sealer) Seal(ctx context.Context, owner kube.Ref, what []byte) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.key == nil {
		key, err := s.findKey(ctx)
		if err != nil {
			return "", err
		}
		s.key = key
	}
	mac := hmac.New(sha256.New, s.key)
	_, _ = fmt.Fprintf(mac, "%q %q ", owner.GVK().GroupKind().String(), owner.Key().String())
	mac.Write(what)
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil)[:sealBytes]), nil
}

func (s *Sealer) findKey(ctx context.Context) ([]byte, error) {
	own := make([]byte, keyBytes)
	_, _ = rand.Read(own)
	if s.Namespace == "" {
		return own, nil
	}
	secret, err := s.getOrCreate(ctx, own)
	if cluster.IsTransient(err) {
		return nil, fmt.Errorf("reading Secret %s/%s: %w", s.Namespace, KeySecret, err)
	}
	if err == nil && len(secret.Data[keyField]) < keyBytes {
		err = fmt.Errorf("its key is shorter than %d bytes: delete it", keyBytes)
	}
	if err != nil {
		// Existing roles need not allow this. All that is lost is that earlier records must be rendered again to be believed.
		logr.FromContextOrDiscard(ctx).Info("Seals will not outlast this process",
			"secret", s.Namespace+"/"+KeySecret, "problem", err.Error())
		return own, nil
	}
	return secret.Data[keyField], nil
}

func (s *Sealer) getOrCreate(ctx context.Context, key []byte) (*corev1.Secret, error) {
	secrets := s.Client.Core.Secrets(s.Namespace)
	secret, err := secrets.Get(ctx, KeySecret, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		secret = &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Name: KeySecret}, Immutable: new(true), Data: map[string][]byte{keyField: key},
		}
		secret, err = secrets.Create(ctx, secret, metav1.CreateOptions{FieldManager: s.Client.Manager})
	}
	if apierrors.IsAlreadyExists(err) {
		return secrets.Get(ctx, KeySecret, metav1.GetOptions{})
	}
	return secret, err
}
