/* Reading an epoch's labels without making its inputs. */
#include "data/transforms/label_scan.h"

#include "core/base/text/text.h"
#include "data/engine/reader.h"

#include <string.h>

static bool only_changes_input(const mr_dataset *stage)
{
    return !dataset_is_source(stage) && stage->name && is_input_name(stage->name) &&
           !text_equal(stage->kind->name, "rename");
}

static bool may_see_any_array(const mr_dataset *stage)
{
    return stage->kind->apply && !stage->name;
}

/* Whether a stage that is not left out may come to read what a source gave as "x". */
static bool may_read_input(const mr_dataset *stage)
{
    if (dataset_is_source(stage))
        return false;
    return stage->kind->hides_inputs || stage->makes_input_a_label || may_see_any_array(stage) ||
           (stage->name && !is_input_name(stage->name) && !is_label_name(stage->name));
}

static void spare_inputs(element_plan *plan)
{
    for (int i = plan->invocation_count - 1; i >= 0; i--) {
        invocation *each = &plan->invocations[i];
        if (each->joined)
            spare_inputs(each->joined);
        else if (may_see_any_array(each->reader->dataset))
            return;
        else if (only_changes_input(each->reader->dataset))
            memmove(each, each + 1, (size_t)(--plan->invocation_count - i) * sizeof *each);
    }
}

static bool visit_examples(reader *examples, label_visitor *visit, void *state)
{
    error_state fault = {0};
    mr_element example = {.error = &fault};
    element_plan plan = {0};
    bool goes_on = true;
    for (int64_t slot = 0; goes_on && reader_fetch(examples, 0, slot, &plan); slot++) {
        spare_inputs(&plan);
        element_status status = element_plan_run(&plan, &example);
        if (status == ELEMENT_FAILED)
            goes_on = FAIL(examples->how.error, fault.code, "%s", fault.message);
        if (status == ELEMENT_MADE)
            goes_on = visit(state, mr_element_find(&example, "y"), plan.from);
        error_clear(&fault);
        element_reset(&example);
        element_plan_reset(&plan);
    }
    scratch_free(&example.memory);
    element_plan_free(&plan);
    return goes_on && !reader_failed(examples);
}

bool labels_scan(const mr_dataset *examples, const char *const *class_names, label_visitor *visit,
                 void *state)
{
    const traits *is = &examples->is;
    arena memory = {.error = dataset_error(examples)};
    reading how = {examples->base.context, &memory,
                   memory.error,           class_names ? class_names : is->class_names,
                   .skips_bad = true,      .is_quiet = true};
    how.names_of_numbers = is->class_names && !is->has_unnamed_part ? NULL : how.class_names;
    how.needs_only_labels = !dataset_holds(examples, may_read_input);
    reader *all = reader_open(examples, how);
    bool has_ended = all && visit_examples(all, visit, state);
    reader_close(all);
    arena_free(&memory);
    return has_ended;
}

static bool is_one_hot(const mr_array *row, int64_t *place)
{
    *place = -1;
    for (int64_t i = 0; i < row->shape.dims[0]; i++) {
        double value = array_value(row, i);
        if (value != 0 && (value != 1 || *place >= 0))
            return false;
        *place = value == 1 ? i : *place;
    }
    return *place >= 0;
}

bool label_is_class(const mr_array *labels, int64_t *number)
{
    if (labels->dtype == MR_BYTES || !labels->data)
        return false;
    if (mr_shape_size(labels->shape) != 1)
        return labels->shape.rank == 1 && is_one_hot(labels, number);
    double value = array_value(labels, 0);
    bool is_whole = value == trunc(value) && fabs(value) < 0x1p53;
    *number = is_whole ? (int64_t)value : 0;
    return is_whole;
}
