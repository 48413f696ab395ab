# Builds with CUDA on Linux, given a C compiler. Otherwise it builds in pure Go, and says why.
include kernels/cuda/driver/cuda.mk
include verify/gpucheck/gpucheck.mk
include dist.mk

PYTHON ?= .venv/bin/python
MODEL ?= HuggingFaceTB/SmolLM2-135M-Instruct
QEMU ?= qemu-aarch64
TEXT ?= experiments/data/essays.txt
PROBE ?= results/sep/probes/sep.safetensors

.DEFAULT_GOAL := build
.PHONY: build test test-arm64 test-driver lint bench bench-1b bench-sep bench-precision bench-sweep bench-tensors bench-polygraph bench-probe bench-scale bench-train

build:
	go build -tags '$(GO_TAGS)' -o bin/lmx ./cmd/lmx
	$(if $(cuda_missing),@echo 'bin/lmx was built without CUDA and cannot use a GPU: $(cuda_missing).' >&2)

test:
	go test -tags '$(GO_TAGS)' -timeout 15m ./...

# The NEON routines, and every family on them, under qemu-user.
test-arm64:
	GOARCH=arm64 CGO_ENABLED=0 go test -short -exec '$(QEMU)' -run 'Conformance/neon|Height/neon|Accurate/neon|EveryLength/neon|Damage/neon|ItsBits/neon' ./kernels/cpu
	GOARCH=arm64 CGO_ENABLED=0 go test -exec '$(QEMU)' -run 'EveryFamilyMatchesTransformers/cpu/f32' ./verify

# The cgo binding, against a stand-in for NVIDIA's driver. With CUDA_HOME, lmx's cuda.h is also compared with NVIDIA's.
test-driver:
	$(if $(cuda_missing),$(error CUDA cannot be built: $(cuda_missing)))
	go test -tags cuda ./kernels/cuda/driver
	go test -tags cuda -run StandIn ./kernels/cuda

lint:
	golangci-lint run --build-tags '$(GO_TAGS)' ./...
	ruff check .
	ruff format --check verify/python
	mypy verify/python

bench: build $(if $(filter .venv/%,$(PYTHON)),.venv/installed)
	$(PYTHON) verify/python/time_peers.py --lmx bin/lmx --model '$(MODEL)' --narrow --only prefill,decode,batch,sampling,hooks,long $(BENCH_FLAGS)

build/llama-1b:
	mkdir -p build
	go run ./verify/gpucheck weights -shape llama-3.2-1b $@

bench-1b: build/llama-1b
	$(MAKE) bench MODEL=$< BENCH_FLAGS='--rounds 1 --only prefill,decode,batch,sampling $(BENCH_FLAGS)'

bench-sep: build $(if $(filter .venv/%,$(PYTHON)),.venv/installed)
	$(PYTHON) verify/python/time_sep.py --lmx bin/lmx --model '$(MODEL)' $(BENCH_FLAGS)

bench-precision: build $(if $(filter .venv/%,$(PYTHON)),.venv/installed)
	$(PYTHON) verify/python/check_precision.py --lmx bin/lmx --model '$(MODEL)' --text '$(TEXT)' $(BENCH_FLAGS)

bench-sweep: build $(if $(filter .venv/%,$(PYTHON)),.venv/installed)
	$(PYTHON) verify/python/time_sweep.py --lmx bin/lmx --model '$(MODEL)' $(BENCH_FLAGS)

bench-tensors: build $(if $(filter .venv/%,$(PYTHON)),.venv/gallery/installed)
	$(subst .venv/,.venv/gallery/,$(PYTHON)) verify/python/time_tensors.py --lmx bin/lmx --model '$(MODEL)' $(BENCH_FLAGS)

bench-polygraph: build $(if $(filter .venv/%,$(PYTHON)),.venv/installed)
	$(PYTHON) verify/python/time_polygraph.py --lmx bin/lmx --model '$(MODEL)' $(BENCH_FLAGS)

bench-scale: build $(if $(filter .venv/%,$(PYTHON)),.venv/installed)
	$(PYTHON) verify/python/time_scale.py --lmx bin/lmx --model '$(MODEL)' $(BENCH_FLAGS)

bench-train: $(if $(filter .venv/%,$(PYTHON)),.venv/installed)
	go test -c -tags '$(GO_TAGS)' -o bin/runtime.test ./runtime
	$(PYTHON) verify/python/time_training.py --test-binary bin/runtime.test $(BENCH_FLAGS)

bench-probe:
	LMX_BENCH_PROBE='$(abspath $(PROBE))' go test -tags '$(GO_TAGS)' -run '^$$' -bench ProbeOverhead ./dsl

.venv/gallery/installed: verify/python/requirements-gallery.txt
	python3 -m venv $(@D)
	$(@D)/bin/pip install -r $<
	touch $@

.venv/installed: verify/python/requirements.txt
	python3 -m venv .venv
	.venv/bin/pip install -r $<
	touch $@
