/* Convolutions and their gradients with cuDNN. */
#include "devices/gpu/cuda/cuda.h"

#include <cudnn.h>

/* clang-format off */
#define CUDNN_FUNCTIONS(X) \
    X(cudnnGetCudartVersion) X(cudnnGetErrorString) X(cudnnCreate) X(cudnnDestroy) X(cudnnSetStream) \
    X(cudnnCreateTensorDescriptor) X(cudnnDestroyTensorDescriptor) X(cudnnSetTensor4dDescriptor) \
    X(cudnnCreateFilterDescriptor) X(cudnnDestroyFilterDescriptor) X(cudnnSetFilter4dDescriptor) \
    X(cudnnCreateConvolutionDescriptor) X(cudnnDestroyConvolutionDescriptor) \
    X(cudnnSetConvolution2dDescriptor) X(cudnnSetConvolutionGroupCount) X(cudnnSetConvolutionMathType) \
    X(cudnnGetConvolutionForwardAlgorithm_v7) X(cudnnGetConvolutionForwardWorkspaceSize) \
    X(cudnnGetConvolutionBackwardDataAlgorithm_v7) X(cudnnGetConvolutionBackwardDataWorkspaceSize) \
    X(cudnnGetConvolutionBackwardFilterAlgorithm_v7) X(cudnnGetConvolutionBackwardFilterWorkspaceSize) \
    X(cudnnConvolutionForward) X(cudnnConvolutionBackwardData) X(cudnnConvolutionBackwardFilter)
/* clang-format on */

enum {
    MOST_ALGORITHMS = 2 * CUDNN_CONVOLUTION_FWD_ALGO_COUNT, /* each may be listed with two math types */
    WORKSPACE_SHARE = 16, /* a workspace takes at most this part of the device's whole memory */
};

/* As in cuDNN's manual, x is the images, w the filters, and y what convolving gives. */
struct cudnn_api {
    CUDNN_FUNCTIONS(LIBRARY_POINTER)
    cudnnHandle_t handle; /* NULL if the library is missing or does not suit the device */
    cudnnTensorDescriptor_t x, y;
    cudnnFilterDescriptor_t w;
    cudnnConvolutionDescriptor_t window;
    cudnnStatus_t refusal; /* the last */
    bool has_warned;
};

static bool check(cuda_device *self, const char *call, cudnnStatus_t status)
{
    return status == CUDNN_STATUS_SUCCESS ||
           gpu_fail(&self->gpu, call, self->cudnn->cudnnGetErrorString(status));
}
#define CUDNN_CHECK(self, function, ...) check(self, #function, (self)->cudnn->function(__VA_ARGS__))

/* For a call that cuDNN may decline. That gives false too, but is no error. */
static bool accepts(cuda_device *self, const char *call, cudnnStatus_t status)
{
    int category = CUDNN_STATUS_CATEGORY(status);
    if (category != CUDNN_STATUS_NOT_SUPPORTED && category != CUDNN_STATUS_BAD_PARAM)
        return check(self, call, status);
    self->cudnn->refusal = status;
    return false;
}
#define CUDNN_ASK(self, function, ...) accepts(self, #function, (self)->cudnn->function(__VA_ARGS__))

static bool create_handles(cuda_device *self)
{
    cudnn_api *api = self->cudnn;
    cudnnHandle_t handle;
    if (api->cudnnGetCudartVersion() / 1000 != CUDA_VERSION / 1000 || !CUDNN_ASK(self, cudnnCreate, &handle))
        return false;
    api->handle = handle;
    return CUDNN_CHECK(self, cudnnSetStream, handle, self->stream) &&
           CUDNN_CHECK(self, cudnnCreateTensorDescriptor, &api->x) &&
           CUDNN_CHECK(self, cudnnCreateTensorDescriptor, &api->y) &&
           CUDNN_CHECK(self, cudnnCreateFilterDescriptor, &api->w) &&
           CUDNN_CHECK(self, cudnnCreateConvolutionDescriptor, &api->window);
}

static bool is_available(cuda_device *self)
{
    if (self->cudnn)
        return self->cudnn->handle;
    cudnn_api *api = self->cudnn = arena_allocate(&self->gpu.memory, 1, sizeof *api);
    if (!api)
        return false;
    const device *base = &self->gpu.base;
    const library_symbol symbols[] = {CUDNN_FUNCTIONS(LIBRARY_SYMBOL)};
    error_state absence = {0};
    if (!library_load(&absence, MR_DEVICE_ERROR, "libcudnn.so." QUOTED_VALUE(CUDNN_MAJOR),
                      "large convolutions are slower without cuDNN", symbols, COUNT_OF(symbols))) {
        mr_log(base->context, MR_LOG_WARNING, "%s: %s", base->name, absence.message);
        return false;
    }
    if (cuda_enter(self) && cuda_leave(self, create_handles(self)))
        return true;
    if (base->context->error.code)
        cudnn_close(self);
    else
        mr_log(base->context, MR_LOG_WARNING,
               "%s: large convolutions are slower without cuDNN; install one for CUDA %d that supports this "
               "device",
               base->name, CUDA_VERSION / 1000);
    return false;
}

/* Which of a call's operands each is. */
typedef struct roles {
    int x, w, y;
} roles;

static roles roles_of(const library_call *call)
{
    return call->op == OP_CONVOLUTION                  ? (roles){0, 1, 2}
           : call->op == OP_CONVOLUTION_INPUT_GRADIENT ? (roles){2, 1, 0}
                                                       : (roles){0, 2, 1};
}

static cudnnDataType_t type_of(const operand *values)
{
    return values->dtype == MR_FLOAT16    ? CUDNN_DATA_HALF
           : values->dtype == MR_BFLOAT16 ? CUDNN_DATA_BFLOAT16
                                          : CUDNN_DATA_FLOAT;
}

/* cuDNN's default would use TF32 for float32. */
static cudnnMathType_t math_of(const cuda_device *self, mr_dtype dtype)
{
    return dtype_is_narrow(dtype)        ? CUDNN_TENSOR_OP_MATH
           : cuda_uses_tf32(self, dtype) ? CUDNN_DEFAULT_MATH
                                         : CUDNN_FMA_MATH;
}

static bool describe_images(cuda_device *self, cudnnTensorDescriptor_t descriptor, const operand *images)
{
    const int64_t *dims = images->shape.dims;
    return CUDNN_ASK(self, cudnnSetTensor4dDescriptor, descriptor, CUDNN_TENSOR_NHWC, type_of(images),
                     (int)dims[0], (int)dims[3], (int)dims[1], (int)dims[2]);
}

static bool describe_call(cuda_device *self, const library_call *call)
{
    const cudnn_api *api = self->cudnn;
    const window *sliding = &call->attributes.window;
    roles place = roles_of(call);
    const operand *filters = &call->operands[place.w];
    const int64_t *dims = filters->shape.dims;
    return describe_images(self, api->x, &call->operands[place.x]) &&
           describe_images(self, api->y, &call->operands[place.y]) &&
           CUDNN_ASK(self, cudnnSetFilter4dDescriptor, api->w, type_of(filters), CUDNN_TENSOR_NHWC,
                     (int)dims[0], (int)dims[3], (int)dims[1], (int)dims[2]) &&
           CUDNN_ASK(self, cudnnSetConvolution2dDescriptor, api->window, sliding->before[0],
                     sliding->before[1], sliding->stride[0], sliding->stride[1], sliding->dilation[0],
                     sliding->dilation[1], CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT) &&
           CUDNN_ASK(self, cudnnSetConvolutionGroupCount, api->window, call->attributes.groups) &&
           CUDNN_ASK(self, cudnnSetConvolutionMathType, api->window, (cudnnMathType_t)call->math_type);
}

/* The deterministic algorithms that cuDNN's heuristics propose, the best first. Nothing is timed. */
typedef struct proposals {
    int first_transform; /* of the algorithms, those from here on are FFT or Winograd, which lose digits, or
                            use atomics */
    int algorithms[MOST_ALGORITHMS], count;
    cudnnMathType_t math_types[MOST_ALGORITHMS];
} proposals;

static void propose(proposals *list, int algorithm, cudnnMathType_t math_type, cudnnStatus_t status,
                    cudnnDeterminism_t determinism)
{
    if (status != CUDNN_STATUS_SUCCESS || determinism != CUDNN_DETERMINISTIC ||
        algorithm >= list->first_transform || math_type == CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION)
        return;
    list->algorithms[list->count] = algorithm;
    list->math_types[list->count++] = math_type;
}

static proposals ask_heuristics(cuda_device *self, operation op)
{
    const cudnn_api *api = self->cudnn;
    proposals list = {0};
    int count = 0;
    if (op == OP_CONVOLUTION) {
        list.first_transform = CUDNN_CONVOLUTION_FWD_ALGO_FFT;
        cudnnConvolutionFwdAlgoPerf_t found[MOST_ALGORITHMS];
        if (CUDNN_ASK(self, cudnnGetConvolutionForwardAlgorithm_v7, api->handle, api->x, api->w, api->window,
                      api->y, MOST_ALGORITHMS, &count, found))
            for (int i = 0; i < count; i++)
                propose(&list, (int)found[i].algo, found[i].mathType, found[i].status, found[i].determinism);
    } else if (op == OP_CONVOLUTION_INPUT_GRADIENT) {
        list.first_transform = CUDNN_CONVOLUTION_BWD_DATA_ALGO_FFT;
        cudnnConvolutionBwdDataAlgoPerf_t found[MOST_ALGORITHMS];
        if (CUDNN_ASK(self, cudnnGetConvolutionBackwardDataAlgorithm_v7, api->handle, api->w, api->y,
                      api->window, api->x, MOST_ALGORITHMS, &count, found))
            for (int i = 0; i < count; i++)
                propose(&list, (int)found[i].algo, found[i].mathType, found[i].status, found[i].determinism);
    } else {
        list.first_transform = CUDNN_CONVOLUTION_BWD_FILTER_ALGO_FFT;
        cudnnConvolutionBwdFilterAlgoPerf_t found[MOST_ALGORITHMS];
        if (CUDNN_ASK(self, cudnnGetConvolutionBackwardFilterAlgorithm_v7, api->handle, api->x, api->y,
                      api->window, api->w, MOST_ALGORITHMS, &count, found))
            for (int i = 0; i < count; i++)
                propose(&list, (int)found[i].algo, found[i].mathType, found[i].status, found[i].determinism);
    }
    return list;
}

static bool ask_workspace(cuda_device *self, operation op, int algorithm, size_t *bytes)
{
    const cudnn_api *api = self->cudnn;
    if (op == OP_CONVOLUTION)
        return CUDNN_ASK(self, cudnnGetConvolutionForwardWorkspaceSize, api->handle, api->x, api->w,
                         api->window, api->y, (cudnnConvolutionFwdAlgo_t)algorithm, bytes);
    if (op == OP_CONVOLUTION_INPUT_GRADIENT)
        return CUDNN_ASK(self, cudnnGetConvolutionBackwardDataWorkspaceSize, api->handle, api->w, api->y,
                         api->window, api->x, (cudnnConvolutionBwdDataAlgo_t)algorithm, bytes);
    return CUDNN_ASK(self, cudnnGetConvolutionBackwardFilterWorkspaceSize, api->handle, api->x, api->y,
                     api->window, api->w, (cudnnConvolutionBwdFilterAlgo_t)algorithm, bytes);
}

/* The choice must repeat in every run, so the memory that is free has no part in it. An algorithm may work
 * only with the math type that it was proposed with, but true float32 allows no other than its own. */
static bool choose_algorithm(cuda_device *self, library_call *call)
{
    cudnnMathType_t wanted = math_of(self, call->operands[0].dtype);
    call->math_type = (int)wanted;
    if (!describe_call(self, call))
        return false;
    proposals list = ask_heuristics(self, call->op);
    for (int i = 0; i < list.count; i++) {
        call->algorithm = list.algorithms[i];
        call->math_type = (int)(wanted == CUDNN_FMA_MATH ? wanted : list.math_types[i]);
        size_t bytes;
        if (describe_call(self, call) && ask_workspace(self, call->op, call->algorithm, &bytes) &&
            bytes <= self->gpu.base.memory_bytes / WORKSPACE_SHARE) {
            call->workspace_bytes = (int64_t)bytes;
            return true;
        }
    }
    return false;
}

/* cuDNN pads both ends of an axis alike, and takes every position that then fits. */
static bool is_padded_evenly(const window *sliding)
{
    for (int axis = 0; axis < 2; axis++) {
        int64_t extent = (int64_t)(sliding->size[axis] - 1) * sliding->dilation[axis] + 1;
        int64_t room = sliding->length[axis] + 2 * (int64_t)sliding->before[axis] - extent;
        if (room < 0 || room / sliding->stride[axis] + 1 != sliding->positions[axis])
            return false;
    }
    return true;
}

static void warn_of_refusal(cuda_device *self)
{
    cudnn_api *api = self->cudnn;
    const device *base = &self->gpu.base;
    if (!api->has_warned && !base->context->error.code)
        mr_log(base->context, MR_LOG_WARNING,
               "%s: cuDNN declined a large convolution (%s), so that one is slower", base->name,
               api->refusal ? api->cudnnGetErrorString(api->refusal)
                            : "it has no deterministic algorithm that fits");
    api->has_warned = true;
}

bool cudnn_takes(cuda_device *self, library_call *call)
{
    roles place = roles_of(call);
    const operand *filters = &call->operands[place.w];
    int64_t depth = mr_shape_size(filters->shape) / filters->shape.dims[0];
    if (mr_shape_size(call->operands[place.y].shape) * depth < self->least_convolution_work ||
        !is_padded_evenly(&call->attributes.window) || !is_available(self))
        return false;
    self->cudnn->refusal = CUDNN_STATUS_SUCCESS;
    if (cuda_enter(self) && cuda_leave(self, choose_algorithm(self, call)))
        return true;
    warn_of_refusal(self);
    return false;
}

bool cudnn_convolve(cuda_device *self, const library_call *call, void *const *addresses)
{
    const cudnn_api *api = self->cudnn;
    roles place = roles_of(call);
    void *x = addresses[place.x], *w = addresses[place.w], *y = addresses[place.y];
    size_t bytes = (size_t)call->workspace_bytes;
    void *workspace = bytes ? addresses[LIBRARY_WORKSPACE] : NULL;
    const float one = 1, zero = 0;
    if (!describe_call(self, call))
        return gpu_fail(&self->gpu, "cuDNN's descriptors", "it declined what it had accepted");
    if (call->op == OP_CONVOLUTION)
        return CUDNN_CHECK(self, cudnnConvolutionForward, api->handle, &one, api->x, x, api->w, w,
                           api->window, (cudnnConvolutionFwdAlgo_t)call->algorithm, workspace, bytes, &zero,
                           api->y, y);
    if (call->op == OP_CONVOLUTION_INPUT_GRADIENT)
        return CUDNN_CHECK(self, cudnnConvolutionBackwardData, api->handle, &one, api->w, w, api->y, y,
                           api->window, (cudnnConvolutionBwdDataAlgo_t)call->algorithm, workspace, bytes,
                           &zero, api->x, x);
    return CUDNN_CHECK(self, cudnnConvolutionBackwardFilter, api->handle, &one, api->x, x, api->y, y,
                       api->window, (cudnnConvolutionBwdFilterAlgo_t)call->algorithm, workspace, bytes, &zero,
                       api->w, w);
}

void cudnn_close(cuda_device *self)
{
    const cudnn_api *api = self->cudnn;
    if (api && api->handle && cuda_enter(self)) {
        if (api->window)
            api->cudnnDestroyConvolutionDescriptor(api->window);
        if (api->w)
            api->cudnnDestroyFilterDescriptor(api->w);
        if (api->y)
            api->cudnnDestroyTensorDescriptor(api->y);
        if (api->x)
            api->cudnnDestroyTensorDescriptor(api->x);
        cuda_leave(self, CUDNN_CHECK(self, cudnnDestroy, api->handle));
    }
    self->cudnn = NULL;
}
