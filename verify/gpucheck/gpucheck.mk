# `make gpu-check` builds a folder that checks lmx on a GPU host, and runs it if this is one.
# `make gpu-check GPU_CHECK_DEVICE=sim` rehearses it on the simulator, and with null it times the host's share.
# STAGES chooses among the stages.

GPU_CHECK_DEVICE ?= cuda
gpu_check_rehearsal := $(filter sim null,$(GPU_CHECK_DEVICE))
gpu_check_dir := build/gpu-check
gpu_check_limit_kib := 40960

.PHONY: gpu-check gpu-check-folder

gpu-check: gpu-check-folder
	@if [ -n '$(gpu_check_rehearsal)' ] || nvidia-smi -L 2>/dev/null | grep -q '^GPU'; then \
		OUT="$${OUT:-build}" $(gpu_check_dir)/run.sh '$(GPU_CHECK_DEVICE)' $(STAGES); \
	else \
		echo 'There is no NVIDIA GPU here, so the check was built but NOT RUN.'; \
		echo 'Copy $(gpu_check_dir) to a Linux host with a GPU, and run gpu-check/run.sh there.'; \
	fi

gpu-check-folder:
	@[ -n '$(CUDA_INCLUDE)' ] || [ -n '$(gpu_check_rehearsal)' ] || { \
		echo 'The check could not use a GPU, because $(cuda_missing).' >&2; \
		echo 'To rehearse it on the simulator, set GPU_CHECK_DEVICE=sim.' >&2; exit 1; }
	rm -rf $(gpu_check_dir)
	mkdir -p $(gpu_check_dir)/experiments
	go build -tags '$(GO_TAGS)' -ldflags '-s -w' -o $(gpu_check_dir)/ ./cmd/lmx ./verify/gpucheck
	gzip $(gpu_check_dir)/lmx
	cp -R verify/gpucheck/*.sh $(addprefix verify/python/,time_peers.py time_matmul.py make_large_reference.py) \
		verify/testdata/models verify/testdata/int8 verify/testdata/int4 $(gpu_check_dir)/
	cp -R experiments/sep.hcl experiments/data experiments/modules experiments/parts $(gpu_check_dir)/experiments/
	@kib=$$(du -sk $(gpu_check_dir) | cut -f1); \
	echo "$(gpu_check_dir) takes $$kib KiB, and must stay under $(gpu_check_limit_kib)"; \
	[ "$$kib" -lt $(gpu_check_limit_kib) ]
