/* millrace inspect: lists a model's layers, its ends, and what it was compiled with and remembers. */
#include "commands/commands.h"
#include "json.h"
#include "model_argument.h"
#include "terminal.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_CLASSES_SHOWN = 20,
    WIDEST_COLUMN = 48,
};

typedef struct totals {
    int64_t parameters, trainable;
    int name_width, class_width;
} totals;

static int widened(int width, int indent, const char *cell)
{
    int length = indent + (int)strnlen(cell, WIDEST_COLUMN);
    return length > width ? length : width;
}

static void add_up(mr_model *model, int indent, totals *sum)
{
    const mr_layer_info *layer;
    for (size_t i = 0; (layer = mr_model_layer(model, i)); i++) {
        sum->parameters += indent ? 0 : layer->parameters;
        sum->trainable += indent ? 0 : layer->trainable_parameters;
        sum->name_width = widened(sum->name_width, indent, layer->name);
        sum->class_width = widened(sum->class_width, 0, layer->class_name);
        add_up(layer->nested, indent + 2, sum);
    }
}

/* Returns the number of characters. */
static int print_shape(mr_shape shape)
{
    int length = 0;
    for (int axis = 0; axis < shape.rank; axis++) {
        length += printf("%s", axis ? "x" : "");
        length += shape.dims[axis] == MR_UNKNOWN ? printf("?") : printf("%" PRId64, shape.dims[axis]);
    }
    return length;
}

static void print_layers(mr_model *model, int indent, const totals *sum)
{
    const mr_layer_info *layer;
    for (size_t i = 0; (layer = mr_model_layer(model, i)); i++) {
        printf("%*s", indent, "");
        print_name(layer->name, sum->name_width - indent);
        printf("  ");
        print_name(layer->class_name, sum->class_width + 2);
        int length = print_shape(layer->output_shape);
        printf("%*s %12" PRId64 "%s\n", length < 20 ? 20 - length : 0, "", layer->parameters,
               layer->parameters && !layer->trainable_parameters ? "  not trained" : "");
        print_layers(layer->nested, indent + 2, sum);
    }
}

static void print_end(const char *heading, const mr_symbol *symbol, const char *loss)
{
    mr_array end = mr_symbol_describe(symbol);
    printf("%-14s ", heading);
    print_name(end.name, 0);
    printf(": %s ", mr_dtype_name(end.dtype));
    print_shape(end.shape);
    printf("%s", loss ? ", with the loss " : "");
    print_name(loss ? loss : "", 0);
    printf("\n");
}

static void print_fact(const char *heading, const char *fact)
{
    if (!fact)
        return;
    printf("%-14s ", heading);
    print_name(fact, 0);
    printf("\n");
}

static void print_classes(const char *const *names)
{
    size_t count = 0;
    while (names && names[count])
        count++;
    if (!count)
        return;
    printf("%-14s %zu: ", "Classes", count);
    for (size_t i = 0; i < count && i < MOST_CLASSES_SHOWN; i++) {
        printf("%s", i ? ", " : "");
        print_name(names[i], 0);
    }
    printf("%s\n", count > MOST_CLASSES_SHOWN ? ", ..." : "");
}

typedef const mr_checkpoint_info *const *checkpoint_list;

static void print_checkpoints(checkpoint_list saved)
{
    for (; saved && *saved; saved++) {
        printf("%-14s step %" PRId64 ", %s: ", "Checkpoint", (*saved)->global_step,
               (*saved)->problem ? "not sound" : "sound");
        print_name((*saved)->problem ? (*saved)->problem : (*saved)->path, 0);
        printf("\n");
    }
}

static void print_text(mr_model *model, const totals *sum)
{
    printf("%-*s  %-*s  %-20s %12s\n", sum->name_width, "Layer", sum->class_width, "Class", "Output",
           "Parameters");
    print_layers(model, 0, sum);
    printf("\n%-14s %" PRId64 ", of which %" PRId64 " are trainable\n", "Parameters", sum->parameters,
           sum->trainable);
    for (size_t i = 0; mr_model_input(model, i); i++)
        print_end("Input", mr_model_input(model, i), NULL);
    for (size_t i = 0; mr_model_output(model, i); i++)
        print_end("Output", mr_model_output(model, i), mr_model_loss(model, i));
    print_fact("Optimizer", mr_model_optimizer(model));
    print_classes(mr_model_class_names(model));
    const char *preprocessing = mr_model_preprocessing(model);
    print_fact("Preprocessing",
               preprocessing && strlen(preprocessing) > 400 ? "stored; --json shows it" : preprocessing);
}

static json_t *json_of_ends(mr_model *model, bool are_outputs)
{
    json_t *ends = json_array();
    const mr_symbol *symbol;
    for (size_t i = 0; (symbol = (are_outputs ? mr_model_output : mr_model_input)(model, i)); i++) {
        mr_array end = mr_symbol_describe(symbol);
        ends =
            json_with_item(ends, json_pack("{so so ss so*}", "shape", json_of_shape(end.shape), "name",
                                           json_of_name(end.name), "dtype", mr_dtype_name(end.dtype), "loss",
                                           are_outputs ? json_of_name(mr_model_loss(model, i)) : NULL));
    }
    return ends;
}

static json_t *json_of_layers(mr_model *model)
{
    json_t *layers = json_array();
    const mr_layer_info *layer;
    for (size_t i = 0; (layer = mr_model_layer(model, i)); i++)
        layers = json_with_item(
            layers,
            json_pack("{so so so sI sI so}", "shape", json_of_shape(layer->output_shape), "name",
                      json_of_name(layer->name), "class", json_of_name(layer->class_name), "parameters",
                      (json_int_t)layer->parameters, "trainable_parameters",
                      (json_int_t)layer->trainable_parameters, "layers", json_of_layers(layer->nested)));
    return layers;
}

static json_t *json_of_checkpoints(checkpoint_list saved)
{
    json_t *list = json_array();
    for (; saved && *saved; saved++)
        list =
            json_with_item(list, json_pack("{sI sb so so}", "global_step", (json_int_t)(*saved)->global_step,
                                           "sound", !(*saved)->problem, "path", json_of_name((*saved)->path),
                                           "problem", json_of_name((*saved)->problem)));
    return list;
}

static json_t *json_of_model(mr_model *model, const totals *sum)
{
    json_t *classes = json_array();
    for (const char *const *name = mr_model_class_names(model); name && *name; name++)
        classes = json_with_item(classes, json_of_name(*name));
    return json_pack("{so so so so sI sI so so}", "layers", json_of_layers(model), "inputs",
                     json_of_ends(model, false), "outputs", json_of_ends(model, true), "classes", classes,
                     "parameters", (json_int_t)sum->parameters, "trainable_parameters",
                     (json_int_t)sum->trainable, "optimizer", json_of_name(mr_model_optimizer(model)),
                     "preprocessing", json_of_name(mr_model_preprocessing(model)));
}

/* The checkpoints are listed even if no model can be loaded from them. */
int command_inspect(mr_context *mr, const flags *given)
{
    checkpoint_list saved = is_model_dir(given->argument) ? mr_checkpoints(mr, given->argument) : NULL;
    mr_model *model = model_from_argument(mr, given->argument, true);
    totals sum = {.name_width = (int)strlen("Layer"), .class_width = (int)strlen("Class")};
    add_up(model, 0, &sum);
    if (!given->json) {
        if (model)
            print_text(model, &sum);
        print_checkpoints(saved);
    } else if (model || saved) {
        print_json(mr, json_with_member(model ? json_of_model(model, &sum) : json_object(), "checkpoints",
                                        json_of_checkpoints(saved)));
    }
    return EXIT_SUCCESS;
}
