/* The loss and the metrics of many batches, added up on the host in double precision. */
#include "estimator/reports/score_totals.h"

#include <math.h>

bool score_totals_expect(score_totals *totals, const step_program *step)
{
    size_t size = step->result_size;
    arena *memory = &totals->memory;
    if (totals->columns)
        return true;
    if (size != totals->sum_count) {
        totals->sums = arena_allocate(memory, size, sizeof *totals->sums);
        totals->sum_count = totals->sums ? size : 0;
        totals->examples = 0;
    }
    size_t count = step->columns.count;
    column *columns = arena_copy(memory, step->columns.items, count, sizeof *columns);
    const char **names = arena_allocate(memory, count, sizeof *names);
    totals->values = arena_allocate(memory, count, sizeof *totals->values);
    for (size_t i = 0; columns && names && i < count; i++)
        names[i] = columns[i].name = arena_string(memory, columns[i].name);
    if (memory->error->code)
        return false;
    totals->columns = columns;
    totals->column_count = count;
    totals->scores = (mr_scores){.names = names, .values = totals->values};
    return true;
}

bool score_totals_restore(score_totals *totals, const void *sums, size_t bytes, int64_t examples)
{
    score_totals_free(totals);
    totals->sums = arena_copy(&totals->memory, sums, bytes, 1);
    totals->sum_count = totals->sums ? bytes / sizeof *totals->sums : 0;
    totals->examples = examples;
    return totals->sums;
}

bool score_totals_add(score_totals *totals, const batch_report *report)
{
    if (report->result_size != totals->sum_count)
        return FAIL(totals->memory.error, MR_INVALID_ARGUMENT,
                    "the model's metrics differ from one batch to another");
    totals->sums[0] += (double)report->result[0] * (double)report->examples;
    for (size_t i = 1; i < totals->sum_count; i++)
        totals->sums[i] += report->result[i];
    totals->examples += report->examples;
    return true;
}

const mr_scores *score_totals_finish(score_totals *totals, int64_t global_step)
{
    if (!totals->columns || !totals->examples)
        return &totals->scores;
    totals->values[0] = totals->sums[0] / (double)totals->examples;
    for (size_t i = 1; i < totals->column_count; i++)
        totals->values[i] =
            totals->columns[i].finish(totals->sums + totals->columns[i].offset, totals->columns[i].size);
    for (size_t i = 1; i < totals->column_count; i++)
        if (totals->columns[i].gives_loss && totals->sums[totals->columns[i].offset + 1] > 0)
            totals->values[0] =
                totals->sums[totals->columns[i].offset] / totals->sums[totals->columns[i].offset + 1];
    totals->scores.count = totals->column_count;
    totals->scores.global_step = global_step;
    totals->scores.examples = totals->examples;
    return &totals->scores;
}

const mr_scores *score_totals_copy(score_totals *totals, const mr_scores *scores)
{
    score_totals_free(totals);
    const char **names = arena_allocate(&totals->memory, scores->count, sizeof *names);
    for (size_t i = 0; names && i < scores->count; i++)
        names[i] = arena_string(&totals->memory, scores->names[i]);
    totals->scores = *scores;
    totals->scores.names = names;
    totals->scores.values =
        arena_copy(&totals->memory, scores->values, scores->count, sizeof *scores->values);
    return totals->memory.error->code ? NULL : &totals->scores;
}

void score_totals_reset(score_totals *totals)
{
    for (size_t i = 0; i < totals->sum_count; i++)
        totals->sums[i] = 0;
    totals->examples = 0;
}

void score_totals_free(score_totals *totals)
{
    arena_free(&totals->memory);
    *totals = (score_totals){.memory = totals->memory};
}

void scores_print(const mr_scores *scores, text *out)
{
    for (size_t i = 0; i < scores->count; i++) {
        double value = scores->values[i];
        bool is_ordinary = value == 0 || (fabs(value) >= 1e-3 && fabs(value) < 1e6);
        text_append(out, is_ordinary ? "%s%s %.4f" : "%s%s %.3e", i ? ", " : "", scores->names[i], value);
    }
}

double mr_score(const mr_scores *scores, const char *name)
{
    for (size_t i = 0; scores && i < scores->count; i++)
        if (text_equal(scores->names[i], name))
            return scores->values[i];
    return NAN;
}
