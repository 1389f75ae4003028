/* Compiling a kernel with NVRTC, which needs no GPU. */
#ifndef DEVICES_GPU_CUDA_NVRTC_H
#define DEVICES_GPU_CUDA_NVRTC_H

#include "core/base/library.h"
#include "devices/gpu/cache.h"

#include <nvrtc.h>

/* clang-format off */
#define NVRTC_FUNCTIONS(X) \
    X(nvrtcVersion) X(nvrtcGetNumSupportedArchs) X(nvrtcGetSupportedArchs) X(nvrtcGetErrorString) \
    X(nvrtcCreateProgram) X(nvrtcDestroyProgram) X(nvrtcCompileProgram) X(nvrtcGetProgramLogSize) \
    X(nvrtcGetProgramLog) X(nvrtcGetCUBINSize) X(nvrtcGetCUBIN) X(nvrtcGetPTXSize) X(nvrtcGetPTX)
/* clang-format on */

/* Compute capabilities are given as 90 for 9.0. */
typedef struct nvrtc_api {
    NVRTC_FUNCTIONS(LIBRARY_POINTER)
    int version;            /* 13010 for 13.1 */
    int architectures[128]; /* the capabilities that it knows, and then zeros */
} nvrtc_api;

extern const char cuda_dialect[];

bool nvrtc_load(error_state *error, nvrtc_api *api);

/* The highest capability that it knows, up to the device's. 0 if the device is too old. */
int nvrtc_architecture(const nvrtc_api *api, int capability);

/* Machine code, or for a capability that it does not know PTX, which the driver compiles further. Any thread
 * may call it. Free the binary even after a failure. */
bool nvrtc_compile(error_state *error, const nvrtc_api *api, int capability, const char *source,
                   kernel_binary *binary);

#endif
