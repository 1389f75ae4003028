/* Large matrix products with CLBlast. */
#include "devices/gpu/opencl/opencl.h"

static CLBlastTranspose order_of(const blas_matrix *matrix)
{
    return matrix->transposed ? CLBlastTransposeYes : CLBlastTransposeNo;
}

/* Given none, CLBlast would allocate one in every step. OpenCL keeps the old one while it is in use. */
static bool reserve_workspace(opencl_device *self, const blas_call *call)
{
    size_t bytes = 0;
    if (!OPENCL_CALL(self, CLBlastSGemmTempBufferSize, CLBlastLayoutRowMajor, order_of(&call->a),
                     order_of(&call->b), call->rows, call->columns, call->depth, call->a.offset,
                     call->a.leading, call->b.offset, call->b.leading, call->c.offset, call->c.leading,
                     &self->queue, &bytes))
        return false;
    if (bytes <= self->workspace_bytes)
        return true;
    if (self->workspace)
        opencl_backend.release(&self->gpu.base, self->workspace);
    self->workspace = opencl_backend.allocate(&self->gpu.base, bytes + 1);
    self->workspace_bytes = self->workspace ? bytes : 0;
    return self->workspace;
}

bool clblast_multiply(gpu_device *gpu, const blas_call *call, device_memory *const matrices[3])
{
    opencl_device *self = (opencl_device *)gpu;
    return reserve_workspace(self, call) &&
           OPENCL_CALL(self, CLBlastSgemmWithTempBuffer, CLBlastLayoutRowMajor, order_of(&call->a),
                       order_of(&call->b), call->rows, call->columns, call->depth, 1, (cl_mem)matrices[0],
                       call->a.offset, call->a.leading, (cl_mem)matrices[1], call->b.offset, call->b.leading,
                       0, (cl_mem)matrices[2], call->c.offset, call->c.leading, &self->queue, NULL,
                       (cl_mem)self->workspace);
}

/* CLBlast compiles in its first product, so one of single numbers is made now. */
static bool compile_products(opencl_device *self)
{
    static const float zeros[2];
    const blas_call call = {1, 1, 1, .a.leading = 1, .b.leading = 1, .c = {.offset = 1, .leading = 1}};
    device *base = &self->gpu.base;
    device_memory *buffer = opencl_backend.allocate(base, sizeof zeros);
    if (!buffer)
        return false;
    signal_handlers saved;
    opencl_save_handlers(&saved);
    bool compiled = opencl_backend.write(base, buffer, 0, zeros, sizeof zeros) &&
                    clblast_multiply(&self->gpu, &call, (device_memory *[]){buffer, buffer, buffer}) &&
                    opencl_backend.wait(base);
    opencl_restore_handlers(&saved);
    opencl_backend.release(base, buffer);
    return compiled;
}

bool clblast_load(gpu_device *gpu)
{
    opencl_device *self = (opencl_device *)gpu;
    opencl_api *api = &self->api;
    const library_symbol symbols[] = {CLBLAST_FUNCTIONS(LIBRARY_SYMBOL)};
    return library_load(gpu->memory.error, "libclblast.so.1", "large matrix products on OpenCL need CLBlast",
                        symbols, COUNT_OF(symbols)) &&
           compile_products(self);
}

/* CLBlast's programs would keep the context alive for as long as the process. */
void clblast_close(opencl_device *self)
{
    if (self->workspace)
        opencl_backend.release(&self->gpu.base, self->workspace);
    if (self->api.CLBlastClearCache)
        self->api.CLBlastClearCache();
}
