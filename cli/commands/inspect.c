/* millrace inspect: lists a model's layers, its ends, and what it was compiled with and remembers. */
#include "commands/commands.h"
#include "json.h"
#include "model_argument.h"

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
static int print_shape(mr_shape shape, const char *between, const char *unknown)
{
    int length = 0;
    for (int axis = 0; axis < shape.rank; axis++) {
        length += printf("%s", axis ? between : "");
        length +=
            shape.dims[axis] == MR_UNKNOWN ? printf("%s", unknown) : printf("%" PRId64, shape.dims[axis]);
    }
    return length;
}

/* A name comes from the file, so it must not be able to steer the terminal. */
static void print_name(const char *name, int width)
{
    for (; *name; name++, width--)
        putchar((unsigned char)*name < ' ' || *name == '\x7f' ? '?' : *name);
    printf("%*s", width > 0 ? width : 0, "");
}

static void print_layers(mr_model *model, int indent, const totals *sum)
{
    const mr_layer_info *layer;
    for (size_t i = 0; (layer = mr_model_layer(model, i)); i++) {
        printf("%*s", indent, "");
        print_name(layer->name, sum->name_width - indent);
        printf("  ");
        print_name(layer->class_name, sum->class_width + 2);
        int length = print_shape(layer->output_shape, "x", "?");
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
    print_shape(end.shape, "x", "?");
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
    for (; saved && *saved; saved++)
        printf("%-14s step %" PRId64 ", %s: %s\n", "Checkpoint", (*saved)->global_step,
               (*saved)->problem ? "not sound" : "sound",
               (*saved)->problem ? (*saved)->problem : (*saved)->path);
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

static void print_member(const char *key, const char *string)
{
    printf(", \"%s\": ", key);
    if (string)
        print_json_string(string);
    else
        printf("null");
}

/* Leaves the object open. */
static void start_object(size_t index, const char *name, mr_shape shape)
{
    printf("%s{\"shape\": [", index ? ", " : "");
    print_shape(shape, ", ", "null");
    printf("]");
    print_member("name", name);
}

static void print_json_ends(mr_model *model, bool are_outputs)
{
    printf("], \"%s\": [", are_outputs ? "outputs" : "inputs");
    const mr_symbol *symbol;
    for (size_t i = 0; (symbol = (are_outputs ? mr_model_output : mr_model_input)(model, i)); i++) {
        mr_array end = mr_symbol_describe(symbol);
        start_object(i, end.name, end.shape);
        print_member("dtype", mr_dtype_name(end.dtype));
        if (are_outputs)
            print_member("loss", mr_model_loss(model, i));
        printf("}");
    }
}

static void print_json_layers(mr_model *model)
{
    const mr_layer_info *layer;
    for (size_t i = 0; (layer = mr_model_layer(model, i)); i++) {
        start_object(i, layer->name, layer->output_shape);
        print_member("class", layer->class_name);
        printf(", \"parameters\": %" PRId64 ", \"trainable_parameters\": %" PRId64 ", \"layers\": [",
               layer->parameters, layer->trainable_parameters);
        print_json_layers(layer->nested);
        printf("]}");
    }
}

static void print_json_checkpoints(checkpoint_list saved)
{
    printf("\"checkpoints\": [");
    for (size_t i = 0; saved && saved[i]; i++) {
        printf("%s{\"global_step\": %" PRId64 ", \"sound\": %s", i ? ", " : "", saved[i]->global_step,
               saved[i]->problem ? "false" : "true");
        print_member("path", saved[i]->path);
        print_member("problem", saved[i]->problem);
        printf("}");
    }
    printf("]");
}

static void print_json(mr_model *model, const totals *sum)
{
    printf(", \"layers\": [");
    print_json_layers(model);
    print_json_ends(model, false);
    print_json_ends(model, true);
    printf("], \"classes\": [");
    const char *const *names = mr_model_class_names(model);
    for (size_t i = 0; names && names[i]; i++) {
        printf("%s", i ? ", " : "");
        print_json_string(names[i]);
    }
    printf("], \"parameters\": %" PRId64 ", \"trainable_parameters\": %" PRId64, sum->parameters,
           sum->trainable);
    print_member("optimizer", mr_model_optimizer(model));
    print_member("preprocessing", mr_model_preprocessing(model));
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
        printf("{");
        print_json_checkpoints(saved);
        if (model)
            print_json(model, &sum);
        printf("}\n");
    }
    return EXIT_SUCCESS;
}
