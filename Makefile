# The same flags everywhere, so that builds, tests and linters share Go's cache.
export CGO_ENABLED := 0
export GOFLAGS += -trimpath

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
COMMIT ?= $(shell git rev-parse HEAD 2>/dev/null || echo unknown)
STAMP := github.com/opwright/opwright/internal/version
LDFLAGS = -s -w -X $(STAMP).Version=$(VERSION) -X $(STAMP).Commit=$(COMMIT)

KUBE_VERSION = $(shell go -C sandbox list -m -f '{{.Version}}' k8s.io/kubernetes)
KUBE_STAMP := k8s.io/component-base/version
KUBE_LDFLAGS = -s -w -X $(KUBE_STAMP).gitVersion=$(KUBE_VERSION) -X $(KUBE_STAMP).gitCommit= \
	-X $(KUBE_STAMP).gitMajor=1 -X $(KUBE_STAMP).gitMinor=$(word 2,$(subst ., ,$(KUBE_VERSION)))

.NOTPARALLEL:
.PHONY: build programs sandbox

build: programs sandbox ## Build every program into bin/

programs:
	go build -ldflags '$(LDFLAGS)' -o bin/ ./cmd/...

sandbox:
	@test -x bin/opwright-sandbox || echo "Compiling Kubernetes for the sandbox. The first time takes several minutes."
	go -C sandbox build -ldflags '$(KUBE_LDFLAGS)' -o ../bin/opwright-sandbox .
