/* Builds a model that is plain arithmetic on two float16 inputs, runs it, and exports it to ONNX. */
#include <millrace/millrace.h>

#include <stdio.h>

enum {
    HEIGHT = 400,
    WIDTH = 640
};

/* griddata * numbers[0][0], times a gain that is stored in the model but never trained. */
static mr_tensor *scale_grid(mr_builder *builder, mr_tensor *const *inputs, void *user_data)
{
    (void)user_data;
    mr_tensor *gain = mr_variable(builder, "gain", MR_SHAPE(1), .initializer = "ones", .non_trainable = true);
    mr_tensor *first_number = mr_op_slice(mr_op_slice(inputs[1], 0, 0, 1, 1), 1, 0, 1, 1);
    return mr_op_cast(mr_op_multiply(inputs[0], mr_op_multiply(first_number, gain)), MR_FLOAT16);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return fputs("usage: export_onnx OUT.onnx\n", stderr), 2;
    mr_context *mr = mr_context_new();
    mr_symbol *griddata = mr_input(mr, MR_SHAPE(HEIGHT, WIDTH), "griddata", MR_FLOAT16);
    mr_symbol *numbers = mr_input(mr, MR_SHAPE(3), "numbers", MR_FLOAT16);
    mr_symbol *scaled =
        mr_call(mr_custom_layer(mr, "ScaleGrid", scale_grid, .name = "scaled"), griddata, numbers);
    mr_model *model = mr_functional(MR_SYMBOLS(griddata, numbers), MR_SYMBOLS(scaled));
    mr_model_save(model, argv[1]);

    static float grid[HEIGHT * WIDTH];
    for (int i = 0; i < HEIGHT * WIDTH; i++)
        grid[i] = (float)i / WIDTH;
    const mr_array inputs[] = {{"griddata", MR_FLOAT32, MR_SHAPE(1, HEIGHT, WIDTH), grid},
                               {"numbers", MR_FLOAT32, MR_SHAPE(1, 3), (float[]){0.3F, 2, 3}}};
    const mr_array *outputs = mr_predict_arrays(mr_estimator_new(model), inputs, 2);
    double sum = 0;
    for (int i = 0; outputs && i < HEIGHT * WIDTH; i++)
        sum += ((const float *)outputs[0].data)[i];
    if (outputs)
        printf("The results add up to %.4f\n", sum);
    return mr_context_finish(mr);
}
