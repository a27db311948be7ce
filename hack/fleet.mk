.PHONY: soak bench-fleet

SEED ?= 1
FLEET = go test ./test/fleet -count=1 -timeout=2h -v

soak: judges ## Run the judges at length, put each fault at each write, then run for 20 minutes under faults
	$(FLEET) -parallel=8 -long -seed=$(SEED)
	$(FLEET) -run='^$$' -bench=Soak -benchtime=1x -seed=$(SEED)

bench-fleet: build test-tools ## Measure large fleets; BENCH=DriftRepair picks some
	$(FLEET) -run='^$$' -bench='$(or $(BENCH),HelmFleet|DriftRepair|AnsibleQueue|Failover)' -benchtime=1x
