/* Tensors and sizes as the probes of a trace see them. */
#include "formats/onnx/trace/traced.h"

#include <string.h>

const mr_tensor *original_of(const mr_tensor *x)
{
    while (x->op == OP_IDENTITY || tensor_is_copy(x))
        x = x->inputs[0];
    return x;
}

traced traced_operand(traced x, size_t index)
{
    for (int p = 0; p < PROBES; p++)
        x.in[p] = original_of(x.in[p]->inputs[index]);
    return x;
}

traced traced_logits(traced x)
{
    for (int p = 0; p < PROBES; p++)
        x.in[p] = original_of(x.in[p]->logits);
    return x;
}

extent traced_dim(traced x, int axis)
{
    extent size;
    for (int p = 0; p < PROBES; p++)
        size.in[p] = tensor_dim(x.in[p], axis);
    return size;
}

extent extent_of(int64_t fixed)
{
    extent size;
    for (int p = 0; p < PROBES; p++)
        size.in[p] = fixed;
    return size;
}

extent extent_sum(extent a, int64_t times, extent b)
{
    for (int p = 0; p < PROBES; p++)
        a.in[p] += times * b.in[p];
    return a;
}

bool extent_is_fixed(extent size)
{
    return extent_equal(size, extent_of(size.in[0]));
}

bool extent_equal(extent a, extent b)
{
    return memcmp(&a, &b, sizeof a) == 0;
}
