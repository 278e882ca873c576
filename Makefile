PYTHON ?= python3
DATA ?= ../shared/data
BIN := .venv/bin
SENTENCES := $(DATA)/corpus-samples/dgs-sentences
# MediaPipe needs the GL libraries; the tests need the rest.
TEST_PACKAGES := chromium coturn git iproute2 libegl1 libgl1 libgles2 libglib2.0-0 nginx-light \
	openssl srt-tools

# Tracking uses the model beside the data where there is one, and downloads it otherwise.
export GLOSSCAST_HOLISTIC_MODEL ?= $(abspath $(wildcard $(DATA)/mediapipe/holistic_landmarker.task))
export GLOSSCAST_DATA := $(abspath $(DATA))

.PHONY: run test lint test-live test-offline test-install test-data bench motion table \
	lexicons start signers quality readback animation

run: .venv/serving
	$(BIN)/python -m server $(ARGS)

# Two at a time, the longest first. Those that mostly wait on a clock are a job of their own.
LIVE := tests/clients tests/server tests/engine/test_channels.py
# Training would otherwise spend much of its time mapping and unmapping memory.
LEAN := OMP_NUM_THREADS=1 MALLOC_MMAP_THRESHOLD_=2000000000 MALLOC_TRIM_THRESHOLD_=4000000000
test: .venv/developing
	$(LEAN) $(MAKE) -j2 -O test-offline test-live $(ALSO) test-install lint

test-live: .venv/developing
	.ci/loopback $(BIN)/pytest $(LIVE)

test-offline: .venv/developing
	.ci/loopback $(BIN)/pytest $(LIVE:%=--ignore %)

test-install: .venv/developing
	$(BIN)/pytest -m install tests/test_install.py

lint: .venv/developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-data: .venv/developing
	.ci/loopback $(BIN)/pytest -m data tests/test_data.py

bench: .venv/developing
	.ci/loopback $(BIN)/python -m benchmarks $(DATA) $(ARGS)

motion: .venv/developing
	$(BIN)/python -m benchmarks.fluency
	$(BIN)/python -m benchmarks.fluency --lexicon fsl
	$(BIN)/python -m benchmarks.contact $(DATA)/lsf-jauvert --lexicon fsl
	$(BIN)/python -m benchmarks.alignment $(SENTENCES) --lexicon fsl

# Without --small, the models are as published.
TABLE ?= --small --minutes 2 --predictor-steps 1000
table: .venv/developing
	$(LEAN) $(BIN)/python -m benchmarks.table $(DATA) -o runs/table $(TABLE)

# The commands that made the built-in bundles, their figures and the README's animation.
ASE := $(DATA)/asl-dpan --about recipes/ase.toml --alphabet $(DATA)/asl-alphabet
FSL := $(DATA)/lsf-jauvert --about recipes/fsl.toml

SIGNERS := charcoal linen navy
human = $(DATA)/humans/$(1).glb
charcoal := $(call human,Hispanic_M_1_Casual)
linen := $(call human,Black_F_1_Casual)
navy := $(call human,White_F_1_Busi)
TEMPLATE := $(call human,Hispanic_F_1_Busi)
# All but Asian_M_1_Casual, on whom the head start is measured.
PEOPLE := $(linen) $(call human,Black_M_3_Casual) $(TEMPLATE) $(charcoal) \
	$(call human,MENA_F_2_Busi) $(navy)
SYNTH := $(BIN)/python -m training synth --no-maps
SMALL := --scatter --size 480x640

lexicons: .venv/developing
	$(BIN)/python -m training lexicon $(ASE) -o engine/bundles/lexicons/ase --run-folder runs/ase
	$(BIN)/python -m training lexicon $(FSL) -o engine/bundles/lexicons/fsl --run-folder runs/fsl

start: .venv/developing
	$(SYNTH) $(TEMPLATE) $(SMALL) --about recipes/start.toml --sequences 6 -o runs/template
	$(SYNTH) $(PEOPLE) $(SMALL) --sequences 14 --frames 40 -o runs/people
	$(BIN)/python -m training pretrain runs/template runs/people --about recipes/start.toml \
		--steps 20000 --run-folder runs/start -o training/start
	$(SYNTH) $(call human,Asian_M_1_Casual) $(SMALL) --no-vary --sequences 12 -o runs/unseen
	$(BIN)/python -m benchmarks.head_start runs/unseen

signers: $(SIGNERS:%=signer-%)
signer-%: .venv/developing
	$(BIN)/python -m training signer $($*) --about recipes/$*.toml --steps 20000 --run-folder runs/$* \
		-o engine/bundles/signers/$*

quality: $(SIGNERS:%=quality-%)
quality-%: TEACHER = $(SYNTH) $($*) --about recipes/$*.toml --size 1920x1440
quality-%: COMPARE = $(BIN)/python -m training compare runs/$*/studio runs/$*/dgs --signer $*
quality-%: .venv/developing
	$(TEACHER) $(DATA)/studio-signer --sequences 48 --frames 3 -o runs/$*/studio
	$(TEACHER) $(SENTENCES) --frames 6 -o runs/$*/dgs
	$(COMPARE)
	$(COMPARE) --exact --hands --sheet runs/$*/worst.png
	$(COMPARE) --exact --size 1280x720 --sheet runs/$*/worst-720p.png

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
	$(BIN)/pip install -q -e ".[training,cluster,tensorrt-rtx,dev]"
	if command -v micromamba; then micromamba create -qy -p $(CURDIR)/.venv/mediamtx -c conda-forge mediamtx; fi
	touch $@ .venv/serving
