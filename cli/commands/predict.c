/* millrace predict: prints a model's predictions, or writes them to a file. */
#include "commands/commands.h"
#include "job.h"
#include "json.h"
#include "terminal.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    MOST_VALUES_SHOWN = 8
};

static void print_text(const mr_prediction *row)
{
    print_name(row->origin, 0);
    if (row->class_name) {
        printf("\t");
        print_name(row->class_name, 0);
        printf("\t%.4f", row->score);
    }
    for (size_t i = row->class_name ? 1 : 0; i < row->output_count; i++) {
        const mr_array *output = &row->outputs[i];
        int64_t count = mr_shape_size(output->shape);
        printf("\t");
        print_name(output->name, 0);
        printf(":");
        for (int64_t j = 0; j < count && j < MOST_VALUES_SHOWN; j++)
            printf(" %.5g", ((const float *)output->data)[j]);
        if (count > MOST_VALUES_SHOWN)
            printf(" ... (%" PRId64 " values)", count);
        if (i == 0 && row->class_index >= 0)
            printf(", largest at %" PRId64, row->class_index);
    }
    printf("\n");
}

static json_t *json_of_prediction(const mr_prediction *row)
{
    json_t *members = json_pack("{so}", "example", json_of_name(row->origin));
    if (row->class_index >= 0) {
        members = json_with_member(members, "class_index", json_integer(row->class_index));
        members = json_with_member(members, "score", json_of_number(row->score));
    }
    if (row->class_name)
        members = json_with_member(members, "class", json_of_name(row->class_name));
    json_t *outputs = json_object();
    for (const mr_array *output = row->outputs; output < row->outputs + row->output_count; output++) {
        json_t *values = json_array();
        for (int64_t i = 0; i < mr_shape_size(output->shape); i++)
            values = json_with_item(values, json_of_number(((const float *)output->data)[i]));
        outputs = json_with_member(outputs, output->name, values);
    }
    return json_with_member(members, "outputs", outputs);
}

/* One at a time, so that memory does not grow with their number. */
static void print_all_as_json(mr_context *mr, mr_predictions *predictions)
{
    int64_t count = 0;
    for (const mr_prediction *row; (row = mr_predictions_next(predictions)); count++) {
        printf("%s", count ? ", " : "{\"predictions\": [");
        print_json_part(mr, json_of_prediction(row));
    }
    if (!mr_error_code(mr))
        printf("]}\n");
}

int command_predict(mr_context *mr, const flags *given)
{
    job opened = job_open(mr, given, SOURCE_EVALUATION);
    mr_estimator_new_options options = job_estimator_options(&opened, given);
    mr_predictions *predictions = mr_predict(mr_estimator_new_ex(&options), .dataset = opened.batches);
    if (given->output) {
        if (mr_predictions_write(predictions, given->output) == MR_OK && given->json)
            print_json_output(mr, given->output);
    } else if (given->json) {
        print_all_as_json(mr, predictions);
    } else {
        for (const mr_prediction *row; (row = mr_predictions_next(predictions));)
            print_text(row);
    }
    job_close(&opened);
    return EXIT_SUCCESS;
}
