FUZZTIME ?= 20s
FUZZ ?= Fuzz

.PHONY: fuzz

# `go test -fuzz` would compile all of Kubernetes again with coverage. This instruments only our packages.
fuzz: ## Run each fuzzer for FUZZTIME; FUZZ=FuzzName picks one
	@grep -rEo --include='*_test.go' '^func $(FUZZ)[A-Za-z]*' internal trigger | while IFS=': ' read -r file _ name; do \
		echo "$$name" && go test -c -gcflags='./...=-d=libfuzzer' -o .tools/$$name.test ./$${file%/*} && \
		(cd $${file%/*} && '$(CURDIR)'/.tools/$$name.test -test.run='^$$' -test.fuzz="^$$name$$" -test.fuzztime=$(FUZZTIME) \
			-test.fuzzminimizetime=5s -test.fuzzcachedir='$(CURDIR)/.tools/fuzz') && rm .tools/$$name.test || exit; \
	done
