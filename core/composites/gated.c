/* What the recurrent composites share. */
#include "core/composites/gated.h"

recurrence_request gated_steps(const gated_request *request, cell_fn *step, const void *cell,
                               size_t state_count)
{
    return (recurrence_request){step,
                                cell,
                                request->projected,
                                request->mask,
                                tensor_dim(request->recurrent_kernel, 0),
                                state_count,
                                {request->initial[0], request->initial[1]}};
}

bool gated_has_usual_activations(const gated_request *request)
{
    return request->activation == mr_op_tanh && request->recurrent_activation == mr_op_sigmoid;
}

mr_tensor *input_if_present(const mr_tensor *composite, int input)
{
    return input_is_present(&composite->attributes, input) ? composite->inputs[input] : NULL;
}

uint32_t fill_absent_inputs(mr_tensor **inputs, size_t count)
{
    uint32_t absent = 0;
    for (size_t i = 1; i < count; i++) {
        absent |= (uint32_t)!inputs[i] << i;
        inputs[i] = inputs[i] ? inputs[i] : mr_op_scalar(inputs[0], 0);
    }
    return absent;
}

gated_request gated_request_of(const mr_tensor *composite)
{
    return (gated_request){composite->inputs[GATED_PROJECTED],
                           composite->inputs[GATED_KERNEL],
                           {input_if_present(composite, GATED_INITIAL_OUTPUT)},
                           input_if_present(composite, GATED_MASK),
                           input_if_present(composite, GATED_DROPOUT),
                           mr_op_tanh,
                           mr_op_sigmoid};
}

static mr_tensor *as_rows(mr_tensor *x)
{
    return mr_op_reshape(x, MR_SHAPE(MR_UNKNOWN, tensor_dim(x, -1)));
}

mr_tensor *gated_weights_gradient(mr_tensor *fed, mr_tensor *of_product)
{
    fed = op_transpose(as_rows(fed), (const int[]){1, 0});
    return mr_op_matmul(fed, as_rows(of_product));
}

operation_cost gated_cost(const mr_tensor *self)
{
    const int64_t *sequence = self->inputs[0]->shape.dims;
    return cost_with_products(self, (double)sequence[0] * (double)sequence[1] *
                                        (double)tensor_size(self->inputs[GATED_KERNEL]));
}
