// Found before the toolkit's cuda.h. CUDA 13 gave cuCtxCreate a fourth parameter, and mumax's cu passes three.
// Every driver still exports the older function.
#ifndef LMX_CUDA_SHIM_H
#define LMX_CUDA_SHIM_H

#include_next <cuda.h>

#if CUDA_VERSION >= 13000
#undef cuCtxCreate
#define cuCtxCreate cuCtxCreate_v2
CUresult CUDAAPI cuCtxCreate_v2(CUcontext *context, unsigned int flags, CUdevice device);
#endif

#endif
