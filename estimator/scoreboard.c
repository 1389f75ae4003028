/* The loss and the metrics of many batches, added up on the host in double precision. */
#include "estimator/scoreboard.h"

#include <math.h>

bool scoreboard_expect(scoreboard *board, const step_program *step)
{
    size_t size = step->result_size;
    arena *memory = &board->memory;
    if (board->columns)
        return true;
    if (size != board->sum_count) {
        board->sums = arena_allocate(memory, size, sizeof *board->sums);
        board->sum_count = board->sums ? size : 0;
        board->examples = 0;
    }
    size_t count = step->columns.count;
    column *columns = arena_copy(memory, step->columns.items, count, sizeof *columns);
    const char **names = arena_allocate(memory, count, sizeof *names);
    board->values = arena_allocate(memory, count, sizeof *board->values);
    for (size_t i = 0; columns && names && i < count; i++)
        names[i] = columns[i].name = arena_string(memory, columns[i].name);
    if (memory->error->code)
        return false;
    board->columns = columns;
    board->column_count = count;
    board->scores = (mr_scores){.names = names, .values = board->values};
    return true;
}

bool scoreboard_restore(scoreboard *board, const void *sums, size_t bytes, int64_t examples)
{
    scoreboard_free(board);
    board->sums = arena_copy(&board->memory, sums, bytes, 1);
    board->sum_count = board->sums ? bytes / sizeof *board->sums : 0;
    board->examples = examples;
    return board->sums;
}

bool scoreboard_add(scoreboard *board, const batch_report *report)
{
    if (report->result_size != board->sum_count)
        return FAIL(board->memory.error, MR_INVALID_ARGUMENT,
                    "the model's metrics differ from one batch to another");
    board->sums[0] += (double)report->result[0] * (double)report->examples;
    for (size_t i = 1; i < board->sum_count; i++)
        board->sums[i] += report->result[i];
    board->examples += report->examples;
    return true;
}

const mr_scores *scoreboard_finish(scoreboard *board, int64_t global_step)
{
    if (!board->columns || !board->examples)
        return &board->scores;
    board->values[0] = board->sums[0] / (double)board->examples;
    for (size_t i = 1; i < board->column_count; i++)
        board->values[i] =
            board->columns[i].finish(board->sums + board->columns[i].offset, board->columns[i].size);
    board->scores.count = board->column_count;
    board->scores.global_step = global_step;
    board->scores.examples = board->examples;
    return &board->scores;
}

const mr_scores *scoreboard_copy(scoreboard *board, const mr_scores *scores)
{
    scoreboard_free(board);
    const char **names = arena_allocate(&board->memory, scores->count, sizeof *names);
    for (size_t i = 0; names && i < scores->count; i++)
        names[i] = arena_string(&board->memory, scores->names[i]);
    board->scores = *scores;
    board->scores.names = names;
    board->scores.values = arena_copy(&board->memory, scores->values, scores->count, sizeof *scores->values);
    return board->memory.error->code ? NULL : &board->scores;
}

void scoreboard_reset(scoreboard *board)
{
    for (size_t i = 0; i < board->sum_count; i++)
        board->sums[i] = 0;
    board->examples = 0;
}

void scoreboard_free(scoreboard *board)
{
    arena_free(&board->memory);
    *board = (scoreboard){.memory = board->memory};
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
