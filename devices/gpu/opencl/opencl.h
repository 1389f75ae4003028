/* The OpenCL driver's device, and the functions of OpenCL 1.2 and CLBlast that it calls. */
#ifndef DEVICES_GPU_OPENCL_OPENCL_H
#define DEVICES_GPU_OPENCL_OPENCL_H

#include "core/base/library.h"
#include "devices/gpu/gpu.h"

#include <signal.h>

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <clblast_c.h>

/* clang-format off */
#define OPENCL_FUNCTIONS(X) \
    X(clGetPlatformIDs) X(clGetPlatformInfo) X(clGetDeviceIDs) X(clGetDeviceInfo) \
    X(clCreateContext) X(clReleaseContext) X(clCreateCommandQueue) X(clReleaseCommandQueue) \
    X(clCreateBuffer) X(clReleaseMemObject) X(clEnqueueMapBuffer) X(clEnqueueUnmapMemObject) \
    X(clEnqueueWriteBuffer) X(clEnqueueReadBuffer) X(clEnqueueBarrierWithWaitList) \
    X(clEnqueueMarkerWithWaitList) X(clWaitForEvents) X(clReleaseEvent) X(clFlush) X(clFinish) \
    X(clCreateProgramWithSource) X(clCreateProgramWithBinary) X(clBuildProgram) X(clGetProgramBuildInfo) \
    X(clGetProgramInfo) X(clReleaseProgram) X(clCreateKernel) X(clReleaseKernel) X(clSetKernelArg) \
    X(clEnqueueNDRangeKernel)
#define CLBLAST_FUNCTIONS(X) X(CLBlastSGemmTempBufferSize) X(CLBlastSgemmWithTempBuffer) X(CLBlastClearCache)
/* clang-format on */

typedef struct opencl_api {
    OPENCL_FUNCTIONS(LIBRARY_POINTER)
    CLBLAST_FUNCTIONS(LIBRARY_POINTER)
} opencl_api;

typedef struct opencl_device {
    gpu_device gpu;
    opencl_api api;
    cl_device_id id;
    cl_context context;
    cl_command_queue queue, upload_queue;
    const char *build_options;
    int64_t least_blas_work; /* in multiplications */
    bool has_blas;
} opencl_device;

/* platform.c */

/* Loads OpenCL and finds a device, counting through all platforms. False if there is no such device. */
bool opencl_find(int index, opencl_api *api, cl_platform_id *platform, cl_device_id *id);
gpu_target opencl_target(const opencl_api *api, cl_device_id id);
bool opencl_describe(int index, device_description *description);

/* Whether a call succeeded. If not, it is reported. */
bool opencl_check(opencl_device *self, const char *call, cl_int status);
#define OPENCL_CALL(self, function, ...) opencl_check(self, #function, (self)->api.function(__VA_ARGS__))

/* PoCL and its compiler replace the program's signal handlers when they start. Calls that may start them go
 * between these two, which put the handlers back. One thread at a time gets in. */
typedef struct signal_handlers {
    struct sigaction actions[SIGSYS + 1];
} signal_handlers;
void opencl_save_handlers(signal_handlers *saved);
void opencl_restore_handlers(const signal_handlers *saved);

/* kernels.c */
extern const gpu_driver opencl_driver;

/* clblast.c */
bool clblast_delegates(gpu_target *target, library_call *call);
bool clblast_multiply(gpu_device *gpu, const library_call *call, device_memory *const *buffers);
void clblast_close(opencl_device *self);

#endif
