/* Reading one epoch on the caller's thread. Nothing is copied, whatever sizes the examples have. */
#include "data/engine/visit.h"

#include "data/engine/reader.h"
#include "data/engine/row_cache.h"

static void visit_slots(reader *all, row_caches *caches, example_visitor *visit, void *state)
{
    error_state fault = {0};
    element_plan plan = {0};
    mr_element example = {.error = &fault, .origins = &plan.from, .rows = 1};
    bool goes_on = true;
    for (int64_t slot = 0; goes_on && !fault.code; slot++) {
        element_plan_reset(&plan);
        element_reset(&example);
        row_caches_advance(caches, all, 0, slot);
        if (!reader_fetch(all, 0, slot, &plan))
            break;
        element_status status = element_plan_run(&plan, &example);
        if (status == ELEMENT_SKIPPED && !all->how.is_quiet)
            mr_log(all->how.context, MR_LOG_WARNING, "skipped %s", fault.message);
        if (status == ELEMENT_SKIPPED)
            error_clear(&fault);
        if (status != ELEMENT_MADE)
            continue;
        goes_on = element_materialize(&example) && visit(&example, state);
        if (fault.code)
            error_prefix(&fault, "%s", origin_text(plan.from).text);
    }
    if (fault.code)
        error_adopt(all->how.error, &fault);
    scratch_free(&example.memory);
    element_plan_free(&plan);
}

bool dataset_visit(mr_dataset *input, bool skips_bad, example_visitor *visit, void *state)
{
    if (input->is.is_batched || input->is.size == MR_FOREVER)
        return dataset_refuse(input, "this stage reads the examples of one epoch; put it before batch, and "
                                     "before what makes an epoch endless");
    arena memory = {.error = dataset_error(input)};
    reading how = {input->base.context, &memory, memory.error, .skips_bad = skips_bad, .is_quiet = skips_bad};
    reader *all = reader_open(input, how);
    row_caches caches = {0};
    if (all && row_caches_open(&caches, all)) {
        row_caches_restart(&caches);
        visit_slots(all, &caches, visit, state);
    }
    row_caches_close(&caches);
    reader_close(all);
    arena_free(&memory);
    return object_ready(input);
}
