/* Compiling a kernel with NVRTC, which needs no GPU. */
#ifndef DEVICES_GPU_CUDA_NVRTC_H
#define DEVICES_GPU_CUDA_NVRTC_H

#include "devices/gpu/cache.h"
#include "devices/gpu/library.h"

#include <nvrtc.h>

/* clang-format off */
#define NVRTC_FUNCTIONS(X) \
    X(nvrtcVersion) X(nvrtcGetErrorString) X(nvrtcCreateProgram) X(nvrtcDestroyProgram) X(nvrtcCompileProgram) \
    X(nvrtcGetProgramLogSize) X(nvrtcGetProgramLog) X(nvrtcGetCUBINSize) X(nvrtcGetCUBIN)
/* clang-format on */

typedef struct nvrtc_api {
    NVRTC_FUNCTIONS(LIBRARY_POINTER)
} nvrtc_api;

extern const char cuda_dialect[];

bool nvrtc_load(error_state *error, nvrtc_api *api);

/* Machine code for a compute capability, given as 90 for 9.0. Free the binary even after a failure. */
bool nvrtc_compile(error_state *error, const nvrtc_api *api, int capability, const char *source,
                   kernel_binary *binary);

#endif
