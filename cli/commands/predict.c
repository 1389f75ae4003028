/* millrace predict: prints a model's predictions, or writes them to a file. */
#include "commands/commands.h"
#include "job.h"
#include "json.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    MOST_VALUES_SHOWN = 8
};

static void print_text(const mr_prediction *row)
{
    printf("%s", row->origin);
    if (row->class_name) {
        printf("\t%s\t%.4f", row->class_name, row->score);
    }
    for (size_t i = row->class_name ? 1 : 0; i < row->output_count; i++) {
        const mr_array *output = &row->outputs[i];
        int64_t count = mr_shape_size(output->shape);
        printf("\t%s:", output->name);
        for (int64_t j = 0; j < count && j < MOST_VALUES_SHOWN; j++)
            printf(" %.5g", ((const float *)output->data)[j]);
        if (count > MOST_VALUES_SHOWN)
            printf(" ... (%" PRId64 " values)", count);
        if (i == 0 && row->class_index >= 0)
            printf(", largest at %" PRId64, row->class_index);
    }
    printf("\n");
}

static void print_json(const mr_prediction *row)
{
    printf("{\"example\": ");
    print_json_string(row->origin);
    if (row->class_index >= 0) {
        printf(", \"class_index\": %" PRId64 ", \"score\": ", row->class_index);
        print_json_number(row->score);
    }
    if (row->class_name) {
        printf(", \"class\": ");
        print_json_string(row->class_name);
    }
    printf(", \"outputs\": {");
    for (size_t i = 0; i < row->output_count; i++) {
        printf("%s", i ? ", " : "");
        print_json_string(row->outputs[i].name);
        for (int64_t j = 0; j < mr_shape_size(row->outputs[i].shape); j++) {
            printf("%s", j ? ", " : ": [");
            print_json_number(((const float *)row->outputs[i].data)[j]);
        }
        printf("]");
    }
    printf("}}");
}

static void print_all(mr_predictions *predictions, bool as_json)
{
    int64_t count = 0;
    for (const mr_prediction *row; (row = mr_predictions_next(predictions)); count++) {
        if (as_json)
            printf("%s", count ? ", " : "{\"predictions\": [");
        (as_json ? print_json : print_text)(row);
    }
    if (as_json && count)
        printf("]}\n");
}

int command_predict(mr_context *mr, const flags *given)
{
    job opened = job_open(mr, given, SOURCE_EVALUATION);
    mr_estimator_new_options options = job_estimator_options(&opened, given);
    mr_predictions *predictions = mr_predict(mr_estimator_new_ex(&options), .dataset = opened.batches);
    if (!given->output) {
        print_all(predictions, given->json);
    } else if (mr_predictions_write(predictions, given->output) == MR_OK && given->json) {
        print_json_output(given->output);
    }
    return EXIT_SUCCESS;
}
