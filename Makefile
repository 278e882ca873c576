PYTHON ?= python3
DATA ?= ../shared/data
BIN := .venv/bin
# MediaPipe needs the GL libraries; the tests need the rest.
TEST_PACKAGES := chromium git iproute2 libegl1 libgl1 libgles2 libglib2.0-0

# Tracking uses the model beside the data where there is one, and downloads it otherwise.
export GLOSSCAST_HOLISTIC_MODEL ?= $(abspath $(wildcard $(DATA)/mediapipe/holistic_landmarker.task))
export GLOSSCAST_DATA := $(abspath $(DATA))

.PHONY: run test lint test-data bench lexicons signer readback animation

run: .venv/serving
	$(BIN)/python -m server $(ARGS)

test: lint
	.ci/loopback $(BIN)/pytest
	$(BIN)/pytest -m install

lint: .venv/developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-data: .venv/developing
	.ci/loopback $(BIN)/pytest -m data

bench: .venv/developing
	$(BIN)/python -m benchmarks.frame
	.ci/loopback $(BIN)/python -m benchmarks.stream
	$(BIN)/python -m benchmarks.hands
	$(BIN)/python -m benchmarks.fluency
	$(BIN)/python -m benchmarks.fluency --lexicon fsl
	$(BIN)/python -m benchmarks.contact $(DATA)/lsf-jauvert --lexicon fsl

# The commands that made the built-in bundles, their figures and the README's animation.
ASE := $(DATA)/asl-dpan --about recipes/ase.toml --alphabet $(DATA)/asl-alphabet
FSL := $(DATA)/lsf-jauvert --about recipes/fsl.toml

lexicons: .venv/developing
	$(BIN)/python -m training lexicon $(ASE) -o engine/bundles/lexicons/ase
	$(BIN)/python -m training lexicon $(FSL) -o engine/bundles/lexicons/fsl

signer: .venv/developing
	$(BIN)/python -m training synth $(DATA)/humans/Hispanic_M_1_Casual.glb -o runs/charcoal
	$(BIN)/python -m training signer runs/charcoal --about recipes/charcoal.toml \
		-o engine/bundles/signers/charcoal

readback: .venv/developing
	$(BIN)/python -m training evaluate $(ASE) --lexicon ase -o runs/ase.json
	$(BIN)/python -m training evaluate $(FSL) --lexicon fsl -o runs/fsl.json

animation: .venv/developing
	$(BIN)/python docs/animate.py

$(BIN)/pip:
	$(PYTHON) -c "import ensurepip" 2>/dev/null || .ci/debian-packages python3 python3-venv
	$(PYTHON) -m venv .venv

.venv/serving: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e .
	touch $@

.venv/developing: pyproject.toml | $(BIN)/pip
	.ci/debian-packages $(TEST_PACKAGES)
	$(BIN)/pip install -q -e ".[training,tensorrt-rtx,dev]"
	touch $@ .venv/serving
