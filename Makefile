# Everything is built in the release profile, so that wasmtime is compiled once.
BINARY := target/release/skill-forge
GUEST_TARGET := wasm32-wasip2
CARGO_TEST := cargo test --release --locked --workspace
IGNORED_E2E := $(CARGO_TEST) --test e2e -- --ignored
EXPERIMENT := $(BINARY) bench $(sort $(dir $(wildcard tasks/*/example-session.json))) --one-run-gate
PYTEST := python -m pytest -p no:cacheprovider --quiet

HERMES := target/venv/hermes/bin
LINTERS := target/venv/lint/bin
PACKAGING := target/venv/dist/bin
TRAINING := target/venv/training/bin

# Running and building

.PHONY: demo judge-demo build wasm-target dist

demo: build
	@$(BINARY) demo

# The experiment, from a recording of a real model. Its state stays out of your own.
judge-demo: export SKILL_FORGE_HOME := $(abspath target/judge-demo)
judge-demo: build
	@$(EXPERIMENT) --replay fixtures/experiment/recording.jsonl

build: wasm-target
	@cargo build --release --locked

wasm-target:
	@test -d "$$(rustc --print target-libdir --target $(GUEST_TARGET))" || rustup target add $(GUEST_TARGET)

# A release archive and a Python wheel, in dist/.
dist: build $(PACKAGING)/wheel
	$(PACKAGING)/python packaging/dist.py $(BINARY)

# Tests. docs/architecture.md says what each one runs.

.PHONY: test test-shared test-checkers test-hermes test-browser test-clients test-training test-dist fuzz

test: wasm-target
	$(CARGO_TEST)

test-shared: wasm-target
	$(CARGO_TEST) -- --ignored shared_

# The SDK reuses the guests' build.
test-checkers: wasm-target
	CHECKER_TARGET_DIR=$(abspath target/guests/target) $(IGNORED_E2E) toolchain_

# Hermes needs Python 3.11 to 3.13.
test-hermes: build $(HERMES)/hermes
	$(HERMES)/$(PYTEST) tests/hermes

test-browser: wasm-target
	$(IGNORED_E2E) browser_

test-clients: wasm-target $(HERMES)/hermes
	$(IGNORED_E2E) ::client_

# Ray's sockets need a short path.
test-training: wasm-target $(TRAINING)/ray
	TMPDIR=/tmp $(IGNORED_E2E) training::

test-dist: dist
	$(PACKAGING)/$(PYTEST) tests/dist

# Not part of CI. Another SEED gives other inputs.
fuzz: build
	python3 tests/fuzz/mutate.py $(BINARY) 6000 $(SEED)

# Measuring and recording

.PHONY: bench bench-hermes experiment record

# Each benchmark prints its own baseline. Name one with BENCH=calibration.
bench: build $(if $(BENCH),,bench-hermes)
	SKILL_FORGE_EPISODES=$(abspath ../shared/data/nemotron-run/episodes.jsonl) \
		cargo bench --profile release --locked --workspace --bench '$(or $(BENCH),*)'

bench-hermes: build $(HERMES)/hermes
	PYTHONPATH=tests/hermes $(HERMES)/python benches/hermes/main.py

# The ten file chores in four arms, with the model that FLAGS or the SF_* variables name.
experiment: build
	@$(EXPERIMENT) $(FLAGS)

# Calls the model that the SF_* variables name. One episode at a time suits a local server.
RECORDING_FLAGS := --jobs 1 --protocol json --temperature 0
record: build
	$(BINARY) demo $(RECORDING_FLAGS) --reply-tokens 300 --record fixtures/demo/recording.jsonl
	rm -f fixtures/experiment/recording.jsonl
	$(EXPERIMENT) $(RECORDING_FLAGS) --reply-tokens 600 --record fixtures/experiment/recording.jsonl

# Linters

.PHONY: lint lint-rust lint-python

WORKSPACES := . checkers checkers/sdk checkers/examples/rust toolbox toolbox/python
GUEST_CLIPPY := cargo clippy --locked --target-dir $(abspath target/lint)
MYPY := $(LINTERS)/mypy --strict
# Scripts that stand alone share file names, so mypy takes them one at a time.
SCRIPTS := $(wildcard checkers/examples/*/*.py tasks/*/*.py) \
	$(wildcard host/eval/template/*.py host/*/benches/*/*.py host/*/src/*/*.py)

lint: lint-rust lint-python

lint-rust: wasm-target
	for workspace in $(WORKSPACES); do (cd $$workspace && cargo fmt --all --check) || exit; done
	cargo clippy --release --locked --workspace --all-targets -- -D warnings
	cd checkers && $(GUEST_CLIPPY) --target $(GUEST_TARGET) --all-targets -- -D warnings
	cd toolbox && $(GUEST_CLIPPY) --target $(GUEST_TARGET) --all-targets -- -D warnings
	$(GUEST_CLIPPY) --manifest-path toolbox/python/Cargo.toml -p assemble --examples -- -D warnings
	$(GUEST_CLIPPY) --manifest-path toolbox/python/Cargo.toml -p driver --target $(GUEST_TARGET) -- -D warnings

lint-python: $(LINTERS)/mypy
	$(LINTERS)/ruff check
	$(LINTERS)/ruff format --check
	$(MYPY) toolbox/python/_toolbox toolbox/python/_system.pyi
	$(MYPY) host/sandbox/src/recorded/clients
	$(MYPY) packaging tests/fuzz
	$(MYPY) --ignore-missing-imports integrations/hermes/skill_forge_hermes
	$(MYPY) --ignore-missing-imports integrations/atropos integrations/ray
	MYPYPATH=tests/hermes $(MYPY) --ignore-missing-imports --follow-imports=silent benches/hermes
	for script in $(SCRIPTS); do $(MYPY) $$script || exit; done

# Virtualenvs. Each is known by one of its programs.

$(HERMES)/hermes: tests/hermes/requirements.txt
$(LINTERS)/mypy: .ci/linters.txt
$(PACKAGING)/wheel: packaging/requirements.txt
$(TRAINING)/ray: integrations/atropos/requirements.txt integrations/ray/requirements.txt
$(TRAINING)/ray: PIP_FLAGS := --no-compile

$(HERMES)/hermes $(LINTERS)/mypy $(PACKAGING)/wheel $(TRAINING)/ray:
	python3 -m venv $(dir $(@D))
	$(@D)/pip install --quiet $(PIP_FLAGS) $(addprefix --requirement=,$^)
	touch $@
