/* Low-rank adapters (LoRA) beside the kernels of a layer. */
#include "core/model/adapters.h"

#include "core/base/integers.h"
#include "core/base/random.h"
#include "core/context/context.h"
#include "core/model/model.h"

#include <string.h>

static double scale_of(const adapter *self)
{
    return self->settings.alpha / (double)self->settings.rank;
}

mr_tensor *builder_adapt(mr_builder *builder, mr_tensor *product, mr_tensor *x, mr_tensor *kernel,
                         int64_t depth)
{
    weight *projected = product ? builder_weight_of(builder, kernel) : NULL;
    if (!projected)
        return product;
    projected->product_depth = depth;
    adapter *self = projected->adapter;
    if (!self || builder->pass->omits_adapters)
        return product;
    mr_tensor *low =
        mr_op_matmul(mr_op_reshape(x, MR_SHAPE(MR_UNKNOWN, depth)), builder_value_of(builder, &self->a));
    mr_tensor *part = mr_op_matmul(mr_op_affine(low, scale_of(self), 0), builder_value_of(builder, &self->b));
    return mr_op_add(product, mr_op_reshape(part, product->shape));
}

mr_tensor *builder_project(mr_builder *builder, mr_tensor *x, mr_tensor *kernel)
{
    int64_t depth = tensor_dim(x, -1);
    mr_tensor *product = mr_op_matmul(x, mr_op_reshape(kernel, MR_SHAPE(depth, MR_UNKNOWN)));
    return builder_adapt(builder, product, x, kernel, depth);
}

static bool make_factor(weight *factor, const weight *kernel, const char *letter, mr_shape shape)
{
    arena *memory = &kernel->layer->base.memory;
    *factor = (weight){.layer = kernel->layer,
                       .name = arena_format(memory, "%s_lora_%s", kernel->name, letter),
                       .shape = shape,
                       .learned = true,
                       .is_adapter = true,
                       .is_used_whole = true};
    if (factor->name)
        factor->values = memory_allocate_aligned(memory->error, (size_t)mr_shape_size(shape), sizeof(float));
    return factor->values;
}

/* As PEFT does it: A is uniform within the inverse root of its depth, and B is zero. */
static void initialize(adapter *self, uint64_t key)
{
    random_stream stream = {.key = key};
    double limit = 1 / sqrt((double)self->a.shape.dims[0]);
    for (int64_t i = 0, count = mr_shape_size(self->a.shape); i < count; i++)
        self->a.values[i] = (float)(limit * (2 * random_uniform(&stream) - 1));
    memset(self->b.values, 0, (size_t)mr_shape_size(self->b.shape) * sizeof(float));
}

bool model_add_adapter(mr_model *model, size_t kernel_index, adapter_settings settings)
{
    weight *kernel = model->weights.items[kernel_index].weight;
    arena *memory = &kernel->layer->base.memory;
    settings.layers = arena_string(memory, settings.layers);
    adapter *self = memory->error->code ? NULL : arena_allocate(memory, 1, sizeof *self);
    if (!self)
        return false;
    self->settings = settings;
    int64_t depth = kernel->product_depth;
    if (!make_factor(&self->a, kernel, "a", MR_SHAPE(depth, settings.rank)) ||
        !make_factor(&self->b, kernel, "b", MR_SHAPE(settings.rank, mr_shape_size(kernel->shape) / depth))) {
        memory_free(self->a.values);
        return false;
    }
    initialize(self, random_mix(random_mix(model->base.context->seed, RANDOM_FOR_ADAPTERS), kernel_index));
    kernel->adapter = self;
    model->version++;
    return true;
}

const adapter *model_find_adapter(const mr_model *model)
{
    for (size_t i = 0; i < model->weights.count; i++)
        if (model->weights.items[i].weight->adapter)
            return model->weights.items[i].weight->adapter;
    return NULL;
}

/* Each value's update is summed first, so that it is rounded to the kernel's size only once. */
void adapter_merge(const adapter *self, float *kernel)
{
    enum {
        STRETCH = 256
    };
    int64_t rank = self->settings.rank;
    int64_t columns = self->b.shape.dims[1];
    float scale = (float)scale_of(self);
    for (int64_t row = 0; row < self->a.shape.dims[0]; row++) {
        for (int64_t left = 0; left < columns; left += STRETCH) {
            int64_t count = smaller(columns - left, STRETCH);
            float sums[STRETCH] = {0};
            for (int64_t k = 0; k < rank; k++)
                for (int64_t i = 0; i < count; i++)
                    sums[i] += self->a.values[row * rank + k] * self->b.values[k * columns + left + i];
            for (int64_t i = 0; i < count; i++)
                kernel[row * columns + left + i] += scale * sums[i];
        }
    }
}

void weight_clear_adapter(weight *kernel)
{
    if (!kernel->adapter)
        return;
    weight *b = &kernel->adapter->b;
    memset(weight_storage(b), 0, (size_t)mr_shape_size(b->shape) * sizeof(float));
}
