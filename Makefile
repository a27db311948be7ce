# The same flags everywhere, so that builds, tests and linters share Go's cache.
export CGO_ENABLED := 0
export GOFLAGS += -trimpath

GOLANGCI_LINT_VERSION := v2.16.0

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
COMMIT ?= $(shell git rev-parse HEAD 2>/dev/null || echo unknown)
STAMP := github.com/opwright/opwright/internal/version
LDFLAGS = -s -w -X $(STAMP).Version=$(VERSION) -X $(STAMP).Commit=$(COMMIT)

KUBE_VERSION = $(shell go -C sandbox list -m -f '{{.Version}}' k8s.io/kubernetes)
KUBE_STAMP := k8s.io/component-base/version
KUBE_LDFLAGS = -s -w -X $(KUBE_STAMP).gitVersion=$(KUBE_VERSION) -X $(KUBE_STAMP).gitCommit= \
	-X $(KUBE_STAMP).gitMajor=1 -X $(KUBE_STAMP).gitMinor=$(word 2,$(subst ., ,$(KUBE_VERSION)))

BIN ?= $(CURDIR)/bin
PREFIX ?= /usr/local
PLATFORMS ?= linux-amd64 linux-arm64 darwin-amd64 darwin-arm64
IMAGE_PLATFORMS ?= linux/amd64,linux/arm64
RUNTIMES ?= $(BIN)

.NOTPARALLEL:
.PHONY: build programs runtimes sandbox install dist images reference demo demo-ansible test race-runtimes test-tools lint help

build: programs sandbox ## Build every program into bin/

programs:
	go build -ldflags '$(LDFLAGS)' -o '$(BIN)/' ./cmd/...

runtimes: ## Build the runtimes for Linux on amd64 and arm64, for `opwright image build`
	for arch in amd64 arm64; do \
		GOOS=linux GOARCH=$$arch go build -ldflags '$(LDFLAGS)' -o '$(RUNTIMES)'/linux-$$arch/ ./cmd/helm-operator ./cmd/ansible-operator || exit; \
	done

sandbox:
	@test -x '$(BIN)/opwright-sandbox' || echo "Compiling Kubernetes for the sandbox. The first time takes several minutes."
	go -C sandbox build -ldflags '$(KUBE_LDFLAGS)' -o '$(BIN)/opwright-sandbox' .

install: build ## Copy the programs to PREFIX/bin
	install -d '$(DESTDIR)$(PREFIX)/bin'
	cd '$(BIN)' && install -m 755 opwright opwright-sandbox helm-operator ansible-operator '$(DESTDIR)$(PREFIX)/bin'

dist: ## Write an archive for each of PLATFORMS, and their checksums, to dist/
	$(MAKE) runtimes RUNTIMES='$(CURDIR)/dist/build'
	for platform in $(PLATFORMS); do \
		GOOS=$${platform%-*} GOARCH=$${platform#*-} $(MAKE) build BIN='$(CURDIR)'/dist/build/$$platform || exit; \
	done
	hack/dist.sh '$(VERSION)' $(PLATFORMS)

images: programs runtimes ## Write the runtimes' base images to dist/; Ansible's needs ANSIBLE_BASE, an image with Python and Ansible
	bin/opwright image base helm --platform $(IMAGE_PLATFORMS) --tag helm-operator:$(VERSION) --output dist/helm-operator.tar
	$(if $(ANSIBLE_BASE),bin/opwright image base ansible --base $(ANSIBLE_BASE) --platform $(IMAGE_PLATFORMS) --tag ansible-operator:$(VERSION) --output dist/ansible-operator.tar)

reference: build ## Write docs/reference from the code, and the chart from the benchmark's results
	go run ./hack/reference docs/reference
	go run ./hack/chart < docs/benchmark.jsonl > docs/benchmark.svg

demo: build ## Show a Helm operator at work on the sandbox
	go run ./examples/demo helm

demo-ansible: build .tools/ansible-2.20/provided ## Show an Ansible operator that watches Secrets
	PATH='$(CURDIR)/.tools/ansible-2.20/bin':"$$PATH" go run ./examples/demo ansible

# The end-to-end tests mostly wait, and run programs that Go's test cache knows nothing of. Each package has a control plane, so they take turns.
# With RACE=1, which needs a C compiler, the unit tests and the runtimes under the end-to-end tests have the race detector.
test: build test-tools $(if $(RACE),race-runtimes) ## Run all tests; TESTFLAGS='-run Name' picks some, and RACE=1 adds the race detector
	$(if $(RACE),CGO_ENABLED=1) go test $(if $(RACE),-race) -count=1 -timeout=10m $(TESTFLAGS) ./internal/... ./trigger/...
	$(if $(RACE),RUNTIMES_UNDER_TEST='$(CURDIR)/.tools/race') go test -count=1 -p=1 -parallel=8 -timeout=25m $(TESTFLAGS) ./test/...

race-runtimes:
	CGO_ENABLED=1 go build -race -ldflags '$(LDFLAGS)' -o .tools/race/ ./cmd/helm-operator ./cmd/ansible-operator

test-tools: .tools/ansible-2.17/provided .tools/ansible-2.20/provided
	go build -o .tools/helm helm.sh/helm/v4/cmd/helm

lint: .tools/golangci-lint-$(GOLANGCI_LINT_VERSION) .tools/linters/provided ## Run the linters
	$< run
	cd sandbox && ../$< run
	.tools/linters/bin/ruff check --no-cache
	.tools/linters/bin/ruff format --no-cache --check
	.tools/linters/bin/mypy --cache-dir .tools/mypy-cache

.tools/%/provided: hack/provide-python.sh
	@mkdir -p .tools && hack/provide-python.sh $*

.tools/golangci-lint-%:
	GOBIN='$(CURDIR)/.tools' go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$*
	mv .tools/golangci-lint $@

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "%-14s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

-include hack/*.mk
