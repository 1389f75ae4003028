/* Large matrix products with CLBlast. */
#include "devices/gpu/opencl/opencl.h"

#include "core/base/integers.h"

enum {
    LEAST_SIDE = 32 /* CLBlast pads thinner matrices, and most of its work is then wasted */
};

/* c = a b, for one matrix of each. */
typedef struct blas_call {
    size_t rows, columns, depth;
    blas_matrix a, b, c;
} blas_call;

static blas_call blas_call_of(const library_call *call)
{
    const operand *matrices = call->operands;
    return (blas_call){(size_t)matrices[2].shape.dims[1], (size_t)matrices[2].shape.dims[2],
                       (size_t)matrices[0].shape.dims[2], blas_matrix_of(&matrices[0]),
                       blas_matrix_of(&matrices[1]),      blas_matrix_of(&matrices[2])};
}

static CLBlastTranspose order_of(const blas_matrix *matrix)
{
    return matrix->is_transposed ? CLBlastTransposeYes : CLBlastTransposeNo;
}

/* Given none, CLBlast would allocate one in every step. It needs the most where no offset is 0. */
static bool ask_workspace(opencl_device *self, const blas_call *call, size_t *bytes)
{
    return OPENCL_CALL(self, CLBlastSGemmTempBufferSize, CLBlastLayoutRowMajor, order_of(&call->a),
                       order_of(&call->b), call->rows, call->columns, call->depth, 1, call->a.leading, 1,
                       call->b.leading, 1, call->c.leading, &self->queue, bytes);
}

static bool multiply(opencl_device *self, const blas_call *call, device_memory *const *buffers)
{
    return OPENCL_CALL(self, CLBlastSgemmWithTempBuffer, CLBlastLayoutRowMajor, order_of(&call->a),
                       order_of(&call->b), call->rows, call->columns, call->depth, 1, (cl_mem)buffers[0],
                       call->a.offset, call->a.leading, (cl_mem)buffers[1], call->b.offset, call->b.leading,
                       0, (cl_mem)buffers[2], call->c.offset, call->c.leading, &self->queue, NULL,
                       (cl_mem)buffers[LIBRARY_WORKSPACE]);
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
                    multiply(self, &call, (device_memory *[]){buffer, buffer, buffer, NULL}) &&
                    opencl_backend.wait(base);
    opencl_restore_handlers(&saved);
    opencl_backend.release(base, buffer);
    return compiled;
}

static bool is_available(opencl_device *self)
{
    opencl_api *api = &self->api;
    const library_symbol symbols[] = {CLBLAST_FUNCTIONS(LIBRARY_SYMBOL)};
    if (!self->has_blas && library_load(&(error_state){0}, MR_DEVICE_ERROR, "libclblast.so.1", "CLBlast",
                                        symbols, COUNT_OF(symbols)))
        self->has_blas = compile_products(self);
    return self->has_blas;
}

bool clblast_multiply(gpu_device *gpu, const library_call *call, device_memory *const *buffers)
{
    blas_call whole = blas_call_of(call);
    return multiply((opencl_device *)gpu, &whole, buffers);
}

/* It takes only single products in float32, with a workspace at the start of a buffer. */
bool clblast_delegates(gpu_target *target, library_call *call)
{
    opencl_device *self = (opencl_device *)gpu_of_target(target);
    const operand *matrices = call->operands;
    const int64_t *dims = matrices[2].shape.dims;
    if (call->op != OP_MATMUL || dims[0] > 1 || smaller(dims[1], dims[2]) < LEAST_SIDE ||
        matrices[0].dtype != MR_FLOAT32 || matrices[LIBRARY_WORKSPACE].offset ||
        dims[1] * dims[2] * matrices[0].shape.dims[2] < self->least_blas_work)
        return false;
    for (int i = 0; i < LIBRARY_WORKSPACE; i++)
        if (matrices[i].offset + matrices[i].shape.dims[1] * matrices[i].strides[1] +
                matrices[i].shape.dims[2] * matrices[i].strides[2] >
            INT32_MAX)
            return false; /* its kernels count in 32 bits */
    blas_call whole = blas_call_of(call);
    size_t bytes = 0;
    bool takes = is_available(self) && ask_workspace(self, &whole, &bytes);
    call->workspace_bytes = (int64_t)bytes;
    return takes;
}

/* CLBlast's programs would keep the context alive for as long as the process. */
void clblast_close(opencl_device *self)
{
    if (self->api.CLBlastClearCache)
        self->api.CLBlastClearCache();
}
