/* Batched matrix products with cuBLAS. */
#include "devices/gpu/cuda/cuda.h"

#include <cublas_v2.h>

/* clang-format off */
#define CUBLAS_FUNCTIONS(X) \
    X(cublasCreate) X(cublasDestroy) X(cublasGetStatusString) X(cublasSetStream) X(cublasSetMathMode) \
    X(cublasSetWorkspace) X(cublasGemmStridedBatchedEx)
/* clang-format on */

/* The sizes that cuBLAS's manual recommends. It picks its kernels by the size, so that never varies. */
enum {
    WORKSPACE_BYTES = 4 << 20,
    HOPPER_WORKSPACE_BYTES = 32 << 20,
};

struct cublas_api {
    CUBLAS_FUNCTIONS(LIBRARY_POINTER)
    cublasHandle_t handle; /* NULL if the library is missing */
};

static bool check(cuda_device *self, const char *call, cublasStatus_t status)
{
    return status == CUBLAS_STATUS_SUCCESS ||
           gpu_fail(&self->gpu, call, self->cublas->cublasGetStatusString(status));
}
#define CUBLAS_CHECK(self, function, ...) check(self, #function, (self)->cublas->function(__VA_ARGS__))

static bool create_handle(cuda_device *self)
{
    cublasHandle_t handle;
    if (!CUBLAS_CHECK(self, cublasCreate, &handle))
        return false;
    self->cublas->handle = handle;
    return CUBLAS_CHECK(self, cublasSetStream, handle, self->stream) &&
           CUBLAS_CHECK(self, cublasSetMathMode, handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
}

static bool is_available(cuda_device *self)
{
    if (self->cublas)
        return self->cublas->handle;
    cublas_api *api = self->cublas = arena_allocate(&self->gpu.memory, 1, sizeof *api);
    if (!api)
        return false;
    const library_symbol symbols[] = {CUBLAS_FUNCTIONS(LIBRARY_SYMBOL)};
    error_state absence = {0};
    if (!library_load(&absence, MR_DEVICE_ERROR, "libcublas.so." QUOTED_VALUE(CUBLAS_VER_MAJOR),
                      "large products are slower without cuBLAS", symbols, COUNT_OF(symbols))) {
        mr_log(self->gpu.base.context, MR_LOG_WARNING, "%s: %s", self->gpu.base.name, absence.message);
        return false;
    }
    if (cuda_enter(self) && cuda_leave(self, create_handle(self)))
        return true;
    cublas_close(self);
    return false;
}

/* Our own kernel keeps the small, shallow products, since it saves them the launch of a bias and activation.
 */
bool cublas_takes(cuda_device *self, library_call *call)
{
    int64_t depth = call->operands[0].shape.dims[2];
    double work = (double)mr_shape_size(call->operands[2].shape) * (double)depth;
    if (work < (double)self->least_product_work && depth < self->least_product_depth)
        return false;
    call->workspace_bytes = self->capability >= HOPPER ? HOPPER_WORKSPACE_BYTES : WORKSPACE_BYTES;
    return is_available(self);
}

static cudaDataType type_of(const operand *values)
{
    return values->dtype == MR_FLOAT16 ? CUDA_R_16F : values->dtype == MR_BFLOAT16 ? CUDA_R_16BF : CUDA_R_32F;
}

static cublasOperation_t order_of(blas_matrix matrix)
{
    return matrix.is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
}

/* cuBLAS takes matrices by columns, and so sees each of ours transposed. It is asked for c' = b' a'. */
static bool multiply(cuda_device *self, const library_call *call, void *const *addresses)
{
    const operand *matrices = call->operands;
    const int64_t *dims = matrices[2].shape.dims;
    blas_matrix a = blas_matrix_of(&matrices[0]);
    blas_matrix b = blas_matrix_of(&matrices[1]);
    blas_matrix c = blas_matrix_of(&matrices[2]);
    bool uses_tf32 = cuda_uses_tf32(self, matrices[0].dtype);
    const float one = 1, zero = 0;
    return CUBLAS_CHECK(self, cublasGemmStridedBatchedEx, self->cublas->handle, order_of(b), order_of(a),
                        (int)dims[2], (int)dims[1], (int)matrices[0].shape.dims[2], &one, addresses[1],
                        type_of(&matrices[1]), (int)b.leading, b.batch_stride, addresses[0],
                        type_of(&matrices[0]), (int)a.leading, a.batch_stride, &zero, addresses[2],
                        type_of(&matrices[2]), (int)c.leading, c.batch_stride, (int)dims[0],
                        uses_tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
}

bool cublas_multiply(cuda_device *self, const library_call *call, void *const *addresses)
{
    return CUBLAS_CHECK(self, cublasSetWorkspace, self->cublas->handle, addresses[LIBRARY_WORKSPACE],
                        (size_t)call->workspace_bytes) &&
           multiply(self, call, addresses);
}

void cublas_close(cuda_device *self)
{
    if (self->cublas && self->cublas->handle && cuda_enter(self))
        cuda_leave(self, CUBLAS_CHECK(self, cublasDestroy, self->cublas->handle));
    self->cublas = NULL;
}
