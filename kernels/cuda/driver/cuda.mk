# Turns CUDA on where it can be built: on Linux, with a C compiler and cuda.h. It then adds cuda to GO_TAGS and exports
# cgo's flags. CUDA_INCLUDE is the folder of cuda.h, or empty; `make CUDA_INCLUDE=` builds without CUDA.

cuda_shim := $(shell cd '$(dir $(lastword $(MAKEFILE_LIST)))shim' && pwd)

ifeq ($(shell go env GOOS CGO_ENABLED),linux 1)
CUDA_INCLUDE := $(shell for root in '$(CUDA_HOME)' '$(CONDA_PREFIX)' /usr/local/cuda /opt/cuda /usr; do \
	[ -n "$$root" ] || continue; \
	for dir in "$$root"/include "$$root"/targets/*/include; do \
		[ -f "$$dir/cuda.h" ] && cd "$$dir" && pwd && exit; \
	done; \
done)
endif

ifneq ($(CUDA_INCLUDE),)
GO_TAGS += cuda
export CGO_CFLAGS := "-I$(cuda_shim)" "-I$(CUDA_INCLUDE)" $(or $(CGO_CFLAGS),-O2 -g)

# One binary must start without a driver and use one where there is one. So -lcuda finds an empty archive, the driver's
# functions stay unresolved, and each is bound at its first call, after Open has loaded libcuda.so.1.
# The linker warns of every one, unless it is recent enough to be told not to.
cuda_quiet := $(shell ld --no-warnings --version >/dev/null 2>&1 && echo -Wl,--no-warnings)
export CGO_LDFLAGS := "-L$(cuda_shim)" -Wl,--warn-unresolved-symbols -Wl,-z,lazy -Wl,--export-dynamic $(cuda_quiet) $(CGO_LDFLAGS)
endif
