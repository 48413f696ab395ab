# `make gpu-check` builds a folder that checks lmx on a GPU host, and runs it if this is one.
# `make gpu-check GPU_CHECK_DEVICE=sim` rehearses it on the simulator.

GPU_CHECK_DEVICE ?= cuda
gpu_check_dir := build/gpu-check
gpu_check_limit_kib := 40960

.PHONY: gpu-check gpu-check-folder

gpu-check: gpu-check-folder
	@if [ '$(GPU_CHECK_DEVICE)' = sim ] || nvidia-smi -L 2>/dev/null | grep -q '^GPU'; then \
		OUT="$${OUT:-build}" $(gpu_check_dir)/run.sh '$(GPU_CHECK_DEVICE)'; \
	else \
		echo 'There is no NVIDIA GPU here, so the check was built but NOT RUN.'; \
		echo 'Copy $(gpu_check_dir) to a Linux host with a GPU, and run gpu-check/run.sh there.'; \
	fi

gpu-check-folder:
	@[ -n '$(CUDA_INCLUDE)' ] || [ '$(GPU_CHECK_DEVICE)' = sim ] || { \
		echo 'cuda.h was not found, and a check built without it could not use a GPU: set CUDA_HOME (see docs/gpu.md),' >&2; \
		echo 'or rehearse on the simulator with GPU_CHECK_DEVICE=sim' >&2; exit 1; }
	rm -rf $(gpu_check_dir)
	mkdir -p $(gpu_check_dir)/experiments
	go build -tags '$(GO_TAGS)' -ldflags '-s -w' -o $(gpu_check_dir)/ ./cmd/lmx ./verify/gpucheck
	gzip $(gpu_check_dir)/lmx
	cp -R verify/gpucheck/run.sh verify/python/time_peers.py verify/python/time_matmul.py verify/testdata/models verify/testdata/int8 $(gpu_check_dir)/
	cp -R experiments/sep.hcl experiments/data experiments/modules $(gpu_check_dir)/experiments/
	@kib=$$(du -sk $(gpu_check_dir) | cut -f1); \
	echo "$(gpu_check_dir) takes $$kib KiB, and must stay under $(gpu_check_limit_kib)"; \
	[ "$$kib" -lt $(gpu_check_limit_kib) ]
