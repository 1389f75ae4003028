/* Low-rank adapters (LoRA) beside the kernels of a layer. */
#include "core/model/adapters.h"

mr_tensor *builder_project(mr_builder *builder, mr_tensor *x, mr_tensor *kernel)
{
    (void)builder;
    return mr_op_matmul(x, mr_op_reshape(kernel, MR_SHAPE(tensor_dim(x, -1), MR_UNKNOWN)));
}
