/* A small language model with random weights, and its logits over a whole text. */
#include "tests/estimator/generation/tiny_model.h"

#include "core/model/positions.h"

enum {
    HEADS = 6,
    GROUPS = 2,
    HEAD_WIDTH = 4,
    WIDTH = HEADS * HEAD_WIDTH,
};

static mr_tensor *embed(mr_builder *builder, mr_tensor *const *inputs, void *user_data)
{
    const tiny_design *design = user_data;
    mr_tensor *tokens = mr_variable(builder, "tokens", MR_SHAPE(design->vocabulary, WIDTH));
    mr_tensor *places = mr_variable(builder, "places", MR_SHAPE(TINY_POSITIONS, WIDTH));
    mr_tensor *positions = builder_positions(builder, tensor_dim(inputs[0], 1));
    return mr_op_affine(mr_op_add(mr_op_take(tokens, inputs[0]), mr_op_take(places, positions)), 10, 0);
}

static mr_tensor *project(mr_builder *builder, const char *name, mr_tensor *x, int64_t heads)
{
    mr_tensor *y = mr_op_matmul(x, mr_variable(builder, name, MR_SHAPE(WIDTH, heads * HEAD_WIDTH)));
    return mr_op_reshape(y, MR_SHAPE(tensor_dim(x, 0), tensor_dim(x, 1), heads, HEAD_WIDTH));
}

static mr_tensor *attend(mr_builder *builder, mr_tensor *const *inputs, void *user_data)
{
    const tiny_design *design = user_data;
    mr_tensor *x = inputs[0];
    mr_tensor *waves = mr_op_cos(builder_positions(builder, tensor_dim(x, 1)));
    mr_tensor *keys =
        mr_op_multiply(project(builder, "keys", x, GROUPS), mr_op_reshape(waves, MR_SHAPE(MR_UNKNOWN, 1, 1)));
    mr_tensor *seen =
        mr_op_attention(project(builder, "queries", x, HEADS), keys, project(builder, "values", x, GROUPS),
                        .causal = !design->is_not_causal, .builder = design->hides_builder ? NULL : builder);
    return mr_op_add(x, mr_op_reshape(seen, mr_tensor_shape(x)));
}

mr_model *tiny_model(mr_context *mr, tiny_design *design)
{
    mr_symbol *tokens = mr_input(mr, MR_SHAPE(MR_UNKNOWN), .dtype = MR_INT32, .name = "input_ids");
    mr_symbol *x = mr_call(mr_custom_layer(mr, "Embed", embed, design), tokens);
    for (int i = 0; i < design->layers; i++)
        x = mr_call(mr_custom_layer(mr, "Attend", attend, design), x);
    mr_model *model = mr_functional(MR_SYMBOLS(tokens),
                                    MR_SYMBOLS(mr_call(mr_dense(mr, design->vocabulary, .name = "head"), x)));
    assert_ok(mr);
    return model;
}

const float *tiny_logits(mr_estimator *estimator, const int32_t *tokens, size_t count)
{
    mr_array input = {NULL, MR_INT32, MR_SHAPE(1, (int64_t)count), (void *)tokens};
    const mr_array *outputs = mr_predict_arrays(estimator, &input, 1);
    assert_non_null(outputs);
    return outputs->data;
}
