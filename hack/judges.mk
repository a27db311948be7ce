.PHONY: judges judge-charts

CASES ?= 2000

judges: build test-tools ## Hold CASES generated charts to Helm's results, and as many to a model of who owns each credential
	go test ./internal/chart/generated -count=1 -timeout=2h -run=NeverChangeMoveOrSplit -cases=$(CASES) -seed=$(SEED)
	go test ./test/e2e -count=1 -timeout=2h -parallel=4 -run=MakesWhatHelmWould -cases=$(CASES) -seed=$(SEED)

judge-charts: build test-tools ## Hold each chart under CHARTS to Helm's results; SWAP_FROM names other helm-operators to take over from
	go test ./test/e2e -count=1 -timeout=4h -v -run=RunsWholeCharts -charts='$(abspath $(or $(CHARTS),test/e2e/testdata/charts))' -swap-from='$(SWAP_FROM)'
