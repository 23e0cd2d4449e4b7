# See docs/development.md.

# One set of build flags for everything, so that tests, linters and images share the build cache.
export CGO_ENABLED := 0
GO_BIN := $(shell hack/go-bin)
GO := $(GO_BIN)/go
export PATH := $(GO_BIN):$(PATH)

# Recipes start with this to get the pinned tools.
TOOLS = tools=$$(hack/lab tools) && export PATH="$$tools:$$PATH" KUBEBUILDER_ASSETS="$$tools" &&
GOTESTSUM = $(GO) tool -modfile=hack/tools/go.mod gotestsum
E2E = $(GOTESTSUM) --format standard-verbose -- -tags e2e -count=1 ./test/e2e
# Down after a failure or an interrupt too. A suite that is given a cluster leaves the lab alone.
LAB_DOWN = $(if $(filter 1,$(KEEP))$(E2E_KUBECONFIG),,trap 'hack/lab down' EXIT; trap 'exit 130' INT TERM;)

.PHONY: help generate lint vulncheck fuzz unit smoke test e2e scenarios chaos bench demo kind release
.NOTPARALLEL:

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9]+:.*## / { printf "%-9s %s\n", $$1, $$2 }' Makefile

generate: ## Regenerate deep copies, CRDs and RBAC
	@$(TOOLS) hack/generate

lint: ## Compile, vet and lint everything, and check that generated files are current
	$(GO) build ./...
	$(GO) vet -tags e2e ./...
	@$(TOOLS) golangci-lint run
	$(GO) run github.com/rhysd/actionlint/cmd/actionlint@v1.7.12 .github/workflows/*.yaml
	@$(TOOLS) hack/check-generated

vulncheck: ## Look for known vulnerabilities in the code that is called; VULNDB=URL names another database
	$(GO) run golang.org/x/vuln/cmd/govulncheck@v1.10.0 $(if $(VULNDB),-db '$(VULNDB)') ./cmd/...

fuzz: ## Run each fuzzer for FUZZTIME, 30s by default
	@hack/fuzz $(or $(FUZZTIME),30s)

unit: ## Run the unit and envtest tests
	@$(TOOLS) $(GOTESTSUM) --format testname -- -timeout 20m ./...

smoke: ## Run the smoke set in the lab; KEEP=1 leaves the lab up
	@hack/lab prepare
	@$(LAB_DOWN) $(TOOLS) $(E2E) -timeout 60m -run '^TestSmoke'

test: unit smoke ## Run unit, then smoke

e2e: ## Run the end-to-end tests but the slow scenarios, or those that match RUN=regexp; KEEP=1 leaves the lab up
	@$(if $(E2E_KUBECONFIG),,hack/lab prepare)
	@$(LAB_DOWN) $(TOOLS) $(E2E) -parallel 4 -timeout 8h -run '$(value RUN)' $(if $(value RUN),,-skip '^TestScenario(Petabyte|HPCBricks|Home)')

scenarios: ## Bring up the large samples on their hardware, of up to 92 disks; KEEP=1 leaves the lab up
	@hack/lab prepare
	@$(LAB_DOWN) $(TOOLS) $(E2E) -timeout 3h -run '^TestScenario'

chaos: ## Inflict FAULTS=20 faults, chosen by SEED=1 and ONLY=regexp, on clients that write, and begin none after MINUTES=n; the last line sums up
	@hack/lab prepare
	@summary=$$(mktemp); echo 'faults=0 power_cuts=0 writes=0 violations=1' >"$$summary"; status=0; \
	($(LAB_DOWN) $(TOOLS) CHAOS_SEED=$(or $(SEED),1) CHAOS_FAULTS=$(or $(FAULTS),20) CHAOS_ONLY='$(value ONLY)' CHAOS_MINUTES=$(MINUTES) CHAOS_SUMMARY="$$summary" $(E2E) -timeout 0 -run '^TestChaos$$') || status=$$?; \
	cat "$$summary"; rm "$$summary"; exit $$status

bench: ## Run the benchmarks, or those that match RUN=regexp
	@$(GO) test -p 1 -run '^$$' -bench '$(or $(value RUN),.)' ./internal/node/pool ./internal/serve/nfs ./internal/serve/smb
	@hack/lab prepare
	@$(LAB_DOWN) $(TOOLS) $(GO) test -p 1 -tags e2e -v -timeout 6h -run '^$$' -bench '$(or $(value RUN),.)' -benchtime 1x ./test/fleet ./test/e2e

demo: ## Bring up the lab and take six blank disks to NFS and iSCSI
	@hack/demo

kind: ## Run the tests that a container allows in kind, on this host's Docker and ZFS, or with LAB=1 in a lab machine; KEEP=1 leaves it up
	@$(if $(filter 1,$(LAB)),export LAB_NAME=kind; $(LAB_DOWN) DOCKER_HOST=$$(hack/lab docker) || exit; export DOCKER_HOST;) \
	status=0; hack/kind test '$(value RUN)' || status=$$?; $(if $(filter 1,$(KEEP)),,hack/kind down &&) exit $$status

release: ## Push the image and the chart of VERSION=0.1.0 to REGISTRY=host/path, and write the other files to dist
	@$(TOOLS) $(GO) run ./hack/cmd/release
