/* The CUDA driver's device, and the functions of the driver API and cuBLAS that it calls.
 *
 * This driver has not yet run on a GPU. */
#ifndef DEVICES_GPU_CUDA_CUDA_H
#define DEVICES_GPU_CUDA_CUDA_H

#include "devices/gpu/cuda/nvrtc.h"
#include "devices/gpu/gpu.h"

#include <cublas_v2.h>
#include <cuda.h>

/* clang-format off */
#define CUDA_FUNCTIONS(X) \
    X(cuInit) X(cuGetErrorString) X(cuDriverGetVersion) X(cuDeviceGet) X(cuDeviceGetName) X(cuDeviceTotalMem) \
    X(cuDeviceGetAttribute) X(cuDevicePrimaryCtxRetain) X(cuDevicePrimaryCtxRelease) X(cuCtxSetCurrent) \
    X(cuStreamCreate) X(cuStreamDestroy) X(cuStreamSynchronize) X(cuStreamWaitEvent) \
    X(cuEventCreate) X(cuEventDestroy) X(cuEventRecord) X(cuEventSynchronize) \
    X(cuMemAlloc) X(cuMemFree) X(cuMemAllocHost) X(cuMemFreeHost) X(cuMemcpyHtoDAsync) X(cuMemcpyDtoHAsync) \
    X(cuModuleLoadData) X(cuModuleUnload) X(cuModuleGetFunction) X(cuLaunchKernel)
#define CUBLAS_FUNCTIONS(X) \
    X(cublasCreate) X(cublasDestroy) X(cublasSetStream) X(cublasSgemm) X(cublasGetStatusString)
/* clang-format on */

typedef struct cuda_api {
    CUDA_FUNCTIONS(LIBRARY_POINTER)
    CUBLAS_FUNCTIONS(LIBRARY_POINTER)
} cuda_api;

/* Its device_memory pointers are addresses on the device. */
typedef struct cuda_device {
    gpu_device gpu;
    cuda_api api;
    nvrtc_api compiler;
    CUdevice id;
    int capability;
    CUcontext context;
    CUstream stream, upload_stream;
    CUevent arrived; /* the last upload */
    cublasHandle_t blas;
} cuda_device;

/* Whether a call succeeded. If not, it is reported. */
bool cuda_check(cuda_device *self, const char *call, CUresult status);

/* Makes the device's context current first, since a thread may use several devices. */
#define CUDA_CALL(self, function, ...) \
    (cuda_enter(self) && cuda_check(self, #function, (self)->api.function(__VA_ARGS__)))
bool cuda_enter(cuda_device *self);

extern const gpu_driver cuda_driver;

#endif
