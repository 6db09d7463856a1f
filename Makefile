TOOLS := .tools/installed

.PHONY: tools test lint

## tools: install the pinned test tools into .tools
tools: $(TOOLS)

$(TOOLS): e2e/tools/packages.txt
	e2e/tools/install.sh "$(CURDIR)/.tools"
	touch $@

## test: run every test
test: $(TOOLS)
	cargo test --workspace --locked

## lint: check formatting and run clippy
lint:
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --locked -- -D warnings

.PHONY: merge-keys

## merge-keys: regenerate the tables of merge keys and scopes from Kubernetes' OpenAPI
merge-keys: $(TOOLS)
	e2e/tools/merge_keys.py keys .tools/bin/kustomize > crates/weir-object/data/merge-keys.yaml
	e2e/tools/merge_keys.py scopes .tools/bin/kustomize > crates/weir-object/data/scopes.txt

.PHONY: crds

## crds: regenerate config/crd from crates/weir-api
crds:
	WEIR_WRITE_CRDS=1 cargo test --workspace --test crds
