TARGET := $(abspath $(or $(CARGO_TARGET_DIR),target))
TOOLS = PATH="$$(scripts/tools.sh all):$$PATH"
SEED ?= 1
FAULTS ?= 1000
FUZZ_SECONDS ?= 60

.PHONY: demo demo-argocd playground build test test-code test-packaging test-cluster lint generate explore campaign fuzz sabotage contract bench

demo: build ## A narrated tour on a local control plane
	DEOP_BINARY=$(TARGET)/debug/deop scripts/demo.sh

demo-argocd: build ## A commit flows through real Argo CD to the emulator; Linux only
	$(TOOLS) unshare --user --map-root-user --net scripts/isolated.sh $(TARGET)/debug/deop scripts/demo-argocd.sh

playground: build ## The same set-up, empty and left running
	DEOP_BINARY=$(TARGET)/debug/deop scripts/demo.sh --stay

build:
	cargo build --locked

test: test-code test-packaging ## Everything that needs no cluster

test-code: ## The tests mostly wait, so more run at once than there are cores
	scripts/tools.sh all >/dev/null
	cargo test --locked -- --include-ignored --test-threads 8

test-packaging:
	scripts/test-image.sh
	scripts/test-release.sh
	scripts/test-install.sh

test-cluster: ## The chart in real pods, in the scratch cluster that KUBECONFIG names
	scripts/test-cluster.sh

lint:
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings
	$(TOOLS) shellcheck .ci/run scripts/*.sh tests/argo-cd/*.sh tests/gh
	$(TOOLS) actionlint .github/workflows/*.yml integrations/github/*.yml
	$(TOOLS) cargo-deny --locked check --hide-inclusion-graph licenses bans sources
	$(TOOLS) lychee --offline --include-fragments --no-progress *.md docs examples/README.md
	$(TOOLS) sh -c 'ruff check --no-cache scripts tests && ruff format --no-cache --check scripts tests && mypy --strict --cache-dir /dev/null scripts'
	$(TOOLS) helm lint --strict charts/deop
	$(TOOLS) helm lint --strict charts/deop-app -f charts/deop-app/examples/intranet.yaml
	$(TOOLS) helm lint --strict charts/deop-app -f charts/deop-app/examples/ai-mode.yaml

generate: ## CRDs, JSON Schemas, the field reference, the list of permissions, the README's picture, and the Argo CD and Kustomize files
	DEOP_GENERATE=1 cargo test generated

explore: ## The deep search over faults
	DEOP_EXPLORE=1 cargo test --config 'profile.dev.package.discovery-engine-operator.opt-level=1' --lib order_of_events -- --include-ignored --nocapture

campaign: ## The long fault campaign
	DEOP_CAMPAIGN_SEED=$(SEED) DEOP_CAMPAIGN_FAULTS=$(FAULTS) cargo test --test e2e campaign -- --nocapture

fuzz: ## Coverage-guided fuzzing of each parser, for FUZZ_SECONDS each
	scripts/fuzz.sh $(FUZZ_SECONDS)

sabotage: ## Breaks a copy of the operator in several ways, and expects the search or the campaign to notice each
	scripts/sabotage.sh

contract: ## Probes what deop assumes of Google, on the emulator unless DEOP_CONTRACT_PROJECT is set
	cargo test --test e2e contract::report -- --nocapture

bench:
	cargo bench --bench fleet
