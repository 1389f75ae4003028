/* Loading and launching kernels with CUDA, and large matrix products with cuBLAS. */
#include "devices/gpu/cuda/cuda.h"

struct gpu_kernel {
    CUmodule module;
    CUfunction function;
};

static void unload(gpu_device *gpu, gpu_kernel *kernel)
{
    (void)CUDA_CALL((cuda_device *)gpu, cuModuleUnload, kernel->module);
}

static gpu_kernel *load_module(cuda_device *self, kernel_binary binary, CUresult *status)
{
    gpu_kernel *kernel = arena_allocate(&self->gpu.memory, 1, sizeof *kernel);
    if (!kernel || !cuda_enter(self))
        return NULL;
    *status = self->api.cuModuleLoadData(&kernel->module, binary.bytes);
    if (*status != CUDA_SUCCESS)
        return NULL;
    *status = self->api.cuModuleGetFunction(&kernel->function, kernel->module, KERNEL_NAME);
    if (*status == CUDA_SUCCESS)
        return kernel;
    unload(&self->gpu, kernel);
    return NULL;
}

static gpu_kernel *load(gpu_device *gpu, kernel_binary binary)
{
    return load_module((cuda_device *)gpu, binary, &(CUresult){CUDA_SUCCESS});
}

static gpu_kernel *build(gpu_device *gpu, kernel_source source, kernel_binary *wanted)
{
    cuda_device *self = (cuda_device *)gpu;
    kernel_binary binary;
    CUresult status = CUDA_SUCCESS;
    gpu_kernel *kernel = NULL;
    if (nvrtc_compile(gpu->memory.error, &self->compiler, self->capability, source.text, &binary))
        kernel = load_module(self, binary, &status);
    else
        error_prefix(gpu->memory.error, "%s", gpu->base.name);
    if (wanted)
        *wanted = binary;
    else
        memory_free(binary.bytes);
    return cuda_check(self, "cuModuleLoadData", status) ? kernel : NULL;
}

static bool launch_kernel(gpu_device *gpu, gpu_kernel *kernel, const kernel_call *call)
{
    cuda_device *self = (cuda_device *)gpu;
    void *parameters[FIXED_PARAMETERS + MOST_OPERANDS] = {
        (void *)&call->arguments, (void *)&call->first_argument, (void *)&call->items, (void *)&call->turn};
    for (size_t i = 0; i < call->buffer_count; i++)
        parameters[FIXED_PARAMETERS + i] = (void *)&call->buffers[i];
    unsigned groups = (unsigned)((call->items + GROUP_SIZE - 1) / GROUP_SIZE);
    return CUDA_CALL(self, cuLaunchKernel, kernel->function, groups, 1, 1, GROUP_SIZE, 1, 1, 0, self->stream,
                     parameters, NULL);
}

static bool check_blas(cuda_device *self, const char *call, cublasStatus_t status)
{
    return status == CUBLAS_STATUS_SUCCESS ||
           gpu_fail(&self->gpu, call, self->api.cublasGetStatusString(status));
}

static bool load_blas(gpu_device *gpu)
{
    cuda_device *self = (cuda_device *)gpu;
    cuda_api *api = &self->api;
    const library_symbol symbols[] = {CUBLAS_FUNCTIONS(LIBRARY_SYMBOL)};
    return library_load(gpu->memory.error, "libcublas.so." QUOTED_VALUE(CUBLAS_VER_MAJOR),
                        "large matrix products on CUDA need cuBLAS", symbols, COUNT_OF(symbols)) &&
           cuda_enter(self) &&
           (self->blas || check_blas(self, "cublasCreate", api->cublasCreate(&self->blas))) &&
           check_blas(self, "cublasSetStream", api->cublasSetStream(self->blas, self->stream));
}

static float *values_of(const blas_matrix *matrix, device_memory *buffer)
{
    return (float *)buffer + matrix->offset;
}

/* cuBLAS is column-major, so it sees each matrix transposed, and is asked for c' = b' a'. */
static bool multiply(gpu_device *gpu, const blas_call *call, device_memory *const matrices[3])
{
    cuda_device *self = (cuda_device *)gpu;
    const float one = 1, zero = 0;
    return cuda_enter(self) &&
           check_blas(self, "cublasSgemm",
                      self->api.cublasSgemm(self->blas, call->b.transposed ? CUBLAS_OP_T : CUBLAS_OP_N,
                                            call->a.transposed ? CUBLAS_OP_T : CUBLAS_OP_N,
                                            (int)call->columns, (int)call->rows, (int)call->depth, &one,
                                            values_of(&call->b, matrices[1]), (int)call->b.leading,
                                            values_of(&call->a, matrices[0]), (int)call->a.leading, &zero,
                                            values_of(&call->c, matrices[2]), (int)call->c.leading));
}

const gpu_driver cuda_driver = {
    .dialect = cuda_dialect,
    .build = build,
    .load = load,
    .unload = unload,
    .launch = launch_kernel,
    .load_blas = load_blas,
    .multiply = multiply,
};
