TOOLS := .tools/installed
BIN := $(or $(CARGO_TARGET_DIR),target)/debug

.PHONY: tools test unit chaos fuzz lint alerts layout image dist publish merge-keys crds binaries demo playground peer conformance
.PHONY: unit-sources unit-tools unit-rest
.PHONY: bench-build bench-template bench-check bench-binaries bench bench-sources bench-releases bench-ui soak

## tools: install the pinned test tools into .tools
tools: $(TOOLS)

$(TOOLS): e2e/tools/packages.txt e2e/tools/helm3.txt e2e/tools/azurite/package-lock.json e2e/tools/axe/package-lock.json
	e2e/tools/install.sh "$(CURDIR)/.tools"
	touch $@

## test: run every test
test: $(TOOLS)
	cargo test --workspace --locked

# Cargo cannot leave one test out. Naming the others keeps the features, and so the build, of `make test`.
UNIT_TESTS := $(filter-out scenarios,$(sort $(basename $(notdir $(wildcard crates/*/tests/* e2e/tests/* fuzz/tests/*)))))

# Cargo runs one test program at a time, so these run beside the rest.
SOURCE_TESTS := auth servers source
TOOL_TESTS := preview signature template
TEST := cargo test --workspace --locked

## unit: run every test that needs no cluster, but not the examples in doc comments, which are compiled each time
unit: $(TOOLS)
	$(TEST) --no-run --lib --bins $(UNIT_TESTS:%=--test %)
	@$(MAKE) --no-print-directory --jobs --output-sync unit-sources unit-tools unit-rest

unit-sources:
	$(TEST) $(SOURCE_TESTS:%=--test %)

unit-tools:
	$(TEST) $(TOOL_TESTS:%=--test %)

unit-rest:
	$(TEST) --lib --bins $(patsubst %,--test %,$(filter-out $(SOURCE_TESTS) $(TOOL_TESTS),$(UNIT_TESTS)))

## chaos: break weir at every write of each story, of which `make test` takes a sample
chaos: binaries
	WEIR_CHAOS="$(or $(ONLY),all)" cargo test --workspace --locked --test scenarios chaos:: -- --nocapture

## lint: check formatting and the dependencies' licences, bans and sources, and run clippy
lint: $(TOOLS)
	cargo fmt --all --check
	.tools/bin/cargo-deny --locked check --allow no-license-field licenses bans sources
	cargo clippy --workspace --all-targets --locked -- -D warnings

IMAGE_DIR ?= $(BIN:%/debug=%/image)
DIST ?= $(BIN:%/debug=%/dist)
PACKED = $(or $(BINARY),$(BIN:%/debug=%/release)/weir)
# Only the system has authorities on a machine for which the tools are not built.
AUTHORITIES = $(firstword $(wildcard .tools/ssl/cacert.pem) /etc/ssl/certs/ca-certificates.crt)
ARCH = $(subst aarch64,arm64,$(subst x86_64,amd64,$(shell uname -m)))

layout:
	$(if $(BINARY),,cargo build --release --locked -p weir)
	deploy/image/build.py "$(PACKED)" $(AUTHORITIES) --layout "$(IMAGE_DIR)"

## image: pack a release build, or BINARY, as an OCI image in IMAGE_DIR, and push it to IMAGE if that is set
image: $(TOOLS) layout
	$(if $(IMAGE),.tools/bin/crane push "$(IMAGE_DIR)" "$(IMAGE)")

## dist: put this machine's binary and image for the release TAG in DIST
dist: override IMAGE_DIR = $(DIST)/image-$(ARCH)
dist: layout
	test "$$("$(PACKED)" --version)" = "weir $(TAG:v%=%)" || { echo "TAG is not v and the binary's version" >&2; exit 1; }
	tar -czf "$(DIST)/weir-$(TAG)-linux-$(ARCH).tar.gz" LICENSE -C "$(dir $(PACKED))" "$(notdir $(PACKED))"

## publish: push the images in DIST as the one multi-arch IMAGE, and list the checksums of its binaries
publish: $(TOOLS)
	set -e; for layout in "$(DIST)"/image-*; do \
		one="$(or $(IMAGE),$(error set IMAGE to registry/name:tag))-$${layout##*-}"; \
		.tools/bin/crane push "$$layout" "$$one"; all="$$all --manifest $$one"; \
	done; .tools/bin/crane index append $$all --tag "$(IMAGE)"
	cd "$(DIST)" && sha256sum weir-*.tar.gz > checksums.txt

## alerts: check and test the alert rules, with the promtool in PATH
alerts:
	e2e/alerts/check.sh

## fuzz: fuzz each parser, or those in TARGETS, for FUZZ_SECONDS (600); needs a C++ compiler
fuzz:
	fuzz/run $(TARGETS)

## merge-keys: regenerate the tables of merge keys and scopes from Kubernetes' OpenAPI
merge-keys: $(TOOLS)
	e2e/tools/merge_keys.py keys .tools/bin/kustomize > crates/weir-object/data/merge-keys.yaml
	e2e/tools/merge_keys.py scopes .tools/bin/kustomize > crates/weir-object/data/scopes.txt

## crds: regenerate config/crd from crates/weir-api
crds:
	WEIR_WRITE_CRDS=1 cargo test --workspace --test crds

# Naming one test gives the crates the features of `make test`, so that the two share a build.
binaries: $(TOOLS)
	cargo build --workspace --locked --bins --test crds

## demo: take two commits to a local control plane, and show the result
demo: binaries
	@$(BIN)/demo

## playground: leave the demo's cluster and repository running
playground: binaries
	@$(BIN)/demo --stay

## peer: compare weir with Flux's controllers, whose binaries are in PEER, or with CHARTS only on CHARTS/cases.tsv
peer: binaries
	@$(BIN)/peer "$(or $(PEER),$(error set PEER to the folder of Flux's binaries))" \
		$(call option,charts,CHARTS) $(call option,each,EACH) $(call option,only,ONLY)

## conformance: compare weir build with kustomize on CORPUS/cases.tsv, and weir template with helm on CHARTS/cases.tsv
conformance: binaries
	$(if $(CORPUS)$(CHARTS),,$(error set CORPUS or CHARTS to a folder with a cases.tsv))
	$(if $(CORPUS),@e2e/tools/conformance.py $(BIN)/weir .tools/bin/kustomize "$(CORPUS)")
	$(if $(CHARTS),@e2e/tools/conformance_charts.py $(BIN)/weir .tools/bin/helm "$(CHARTS)")

## bench-build: time weir build beside kustomize, on generated trees and on the folders in DIRS
bench-build: $(TOOLS)
	cargo build --release --locked -p weir
	@e2e/tools/bench_build.py $(BIN:%/debug=%/release)/weir .tools/bin/kustomize $(DIRS)

## bench-template: time weir template beside helm, on generated charts and on each CHART[,VALUES] in CASES
bench-template: $(TOOLS)
	cargo build --release --locked -p weir
	@e2e/tools/bench_template.py $(BIN:%/debug=%/release)/weir .tools/bin/helm $(CASES)

## bench-check: time weir check on 200 Kustomizations and releases, beside flux build and helm template
bench-check: $(TOOLS)
	cargo build --release --locked -p weir
	@e2e/tools/bench_check.py $(BIN:%/debug=%/release)/weir .tools/bin/flux .tools/bin/helm

# $(call option,NAME,VARIABLE) gives --NAME=VALUE if the variable is set.
option = $(if $($(2)),--$(1)="$($(2))")
BENCH = $(BIN:%/debug=%/release)/bench
PROGRAMS = $(call option,weir,WEIR) $(call option,peer,PEER)

# The harness is optimised too, since it shares the cores with what it measures.
bench-binaries: $(TOOLS)
	cargo build --release --locked --workspace --bin bench $(if $(WEIR),,--bin weir)

## bench: measure the controller on generated fleets, beside a bare client and the Flux in PEER
bench: bench-binaries
	@$(BENCH) compare $(PROGRAMS) $(call option,sizes,SIZES) $(call option,contenders,CONTENDERS) \
		$(call option,connections,CONNECTIONS) --chart="$(or $(CHART),$(BENCH).svg)" $(if $(BREAKDOWN),--breakdown)

## bench-sources: measure OCIRepositories and HelmCharts, beside the source-controller in PEER
bench-sources: bench-binaries
	@$(BENCH) sources $(PROGRAMS) $(call option,artifacts,ARTIFACTS) $(call option,charts,CHARTS) \
		$(call option,index-mb,INDEX_MB) $(call option,concurrent,CONCURRENT) $(call option,contenders,CONTENDERS)

## bench-releases: measure HelmReleases of the chart in CHART, beside a bare client and the Flux in PEER
bench-releases: bench-binaries
	@$(BENCH) releases $(PROGRAMS) $(call option,sizes,SIZES) $(call option,chart,CHART) $(call option,form,FORM) \
		$(call option,per-namespace,PER_NAMESPACE) $(call option,pods,PODS) $(call option,contenders,CONTENDERS) \
		$(call option,connections,CONNECTIONS) $(if $(BREAKDOWN),--breakdown)

## bench-ui: measure the web page in Chromium, with SIZE Kustomizations and as many releases
bench-ui: bench-binaries
	@$(BENCH) ui $(call option,weir,WEIR) $(call option,size,SIZE)

## soak: commit to a fleet of SIZE for MINUTES, every PACE seconds, and follow weir's memory
soak: bench-binaries
	@$(BENCH) soak $(PROGRAMS) $(call option,size,SIZE) $(call option,minutes,MINUTES) $(call option,pace,PACE)
