/* millrace predict: prints a model's predictions, or writes them to a file. */
#include "commands/commands.h"
#include "job.h"
#include "json.h"
#include "terminal.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum {
    MOST_VALUES_SHOWN = 8
};

static void print_class(mr_ranked_class ranked)
{
    printf("\t");
    if (ranked.name)
        print_name(ranked.name, 0);
    else
        printf("%" PRId64, ranked.index);
    printf("\t%.4f", ranked.score);
}

/* A quantity gets the seven digits that float32 has, and a large one no exponent. */
static void print_output(const mr_array *output, bool are_scores)
{
    int64_t count = mr_shape_size(output->shape);
    printf("\t");
    print_name(output->name, 0);
    printf(":");
    for (int64_t i = 0; i < count && i < MOST_VALUES_SHOWN; i++) {
        double value = ((const float *)output->data)[i];
        if (fabs(value) >= 1e6 && fabs(value) < 1e15)
            printf(" %.0f", value);
        else
            printf(" %.*g", are_scores && fabs(value) < 1 ? 5 : 7, value);
    }
    if (count > MOST_VALUES_SHOWN)
        printf(" ... (%" PRId64 " values)", count);
}

static void print_text(const mr_prediction *row)
{
    print_name(row->origin, 0);
    if (row->id) {
        printf("\t");
        print_name(row->id, 0);
    }
    for (size_t rank = 0; rank < row->top_count; rank++)
        print_class(row->top[rank]);
    if (!row->top_count && row->class_name)
        print_class((mr_ranked_class){row->class_index, row->class_name, row->score});
    for (size_t i = row->top_count || row->class_name ? 1 : 0; i < row->output_count; i++) {
        print_output(&row->outputs[i], i == 0 && row->class_index >= 0);
        if (i == 0 && row->class_index >= 0)
            printf(", largest at %" PRId64, row->class_index);
    }
    printf("\n");
}

static json_t *json_with_class(json_t *members, mr_ranked_class ranked)
{
    members = json_with_member(members, "class_index", json_integer(ranked.index));
    members = json_with_member(members, "score", json_of_number(ranked.score));
    return ranked.name ? json_with_member(members, "class", json_of_name(ranked.name)) : members;
}

static json_t *json_of_prediction(const mr_prediction *row)
{
    json_t *members = json_pack("{so}", "example", json_of_name(row->origin));
    if (row->id)
        members = json_with_member(members, "id", json_of_name(row->id));
    if (row->class_index >= 0)
        members = json_with_class(members, (mr_ranked_class){row->class_index, row->class_name, row->score});
    if (row->top_count) {
        json_t *top = json_array();
        for (size_t rank = 0; rank < row->top_count; rank++)
            top = json_with_item(top, json_with_class(json_object(), row->top[rank]));
        members = json_with_member(members, "top", top);
    }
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
    mr_predictions *predictions =
        mr_predict(mr_estimator_new_ex(&options), .dataset = opened.batches, .top_k = given->top_classes);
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
