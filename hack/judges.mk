.PHONY: judges judge-ansible judge-charts digests

CASES ?= 2000
PLAYS ?= 100
DIGESTED_VERSIONS = 2.20 2.19 2.17 2.16
# 2.15 has no digests, and so stands for a release that the worker does not know.
ANSIBLE_VERSIONS ?= $(DIGESTED_VERSIONS) 2.15

judges: build test-tools judge-ansible ## Hold CASES generated charts to Helm's results, and as many to a model of who owns each credential
	go test ./internal/chart/generated -count=1 -timeout=2h -run=NeverChangeMoveOrSplit -cases=$(CASES) -seed=$(SEED)
	go test ./test/e2e -count=1 -timeout=2h -parallel=4 -run=MakesWhatHelmWould -cases=$(CASES) -seed=$(SEED)

judge-ansible: build test-tools $(ANSIBLE_VERSIONS:%=.tools/ansible-%/provided) ## Hold the warm worker to plain Ansible's results on each of ANSIBLE_VERSIONS, with PLAYS generated plays
	TEST_ANSIBLE_VERSIONS='$(ANSIBLE_VERSIONS)' go test ./test/e2e -count=1 -timeout=4h -parallel=4 \
		-run='EqualsPlainAnsible|GeneratedPlaysAgree|EachHookIsInTheTable' -plays=$(PLAYS) -seed=$(SEED)

digests: $(DIGESTED_VERSIONS:%=.tools/ansible-%/provided) ## Record the source that the warm worker hooks as tested; RELEASES names further site-packages or collection folders
	.tools/ansible-2.20/bin/python -B hack/digests.py $(DIGESTED_VERSIONS:%=.tools/ansible-%/lib/python3.1[2-9]/site-packages) $(RELEASES)

judge-charts: build test-tools ## Hold each chart under CHARTS to Helm's results; SWAP_FROM names other helm-operators to take over from
	go test ./test/e2e -count=1 -timeout=4h -v -run=RunsWholeCharts -charts='$(abspath $(or $(CHARTS),test/e2e/testdata/charts))' -swap-from='$(SWAP_FROM)'
