/* The program for one mode and one shape of batch: what it is fed, and what its result holds. */
#ifndef ESTIMATOR_GRAPHS_STEP_PROGRAM_H
#define ESTIMATOR_GRAPHS_STEP_PROGRAM_H

#include "core/training/training.h"
#include "estimator/batches/feed.h"
#include "estimator/sparse/tables.h"
#include "estimator/stages/phases.h"

/* A mode of the runner's own. Its program gives what each output's loss would count in training. */
#define MODE_COUNTING ((mr_mode)(MR_PREDICT + 1))

/* A part of a program's result: a prediction, the loss (which comes first), or a metric's sums. */
typedef struct column {
    const char *name;
    size_t offset, size;
    mr_shape shape;
    double (*finish)(const double *sums, size_t count);
    score_goal goal;
    uint64_t definition; /* of a score: see training_score_definition */
    bool gives_loss;     /* as for a tally */
    bool is_integer;     /* a prediction that comes as int32 */
    bool is_probability; /* a prediction that comes from a softmax or a sigmoid */
} column;

typedef struct step_program {
    arena memory;
    mr_mode mode;
    uint64_t key; /* of all that it depends on besides the batch */
    feed_layout feed;
    LIST(column) columns;
    size_t result_size; /* of the columns, in values */

    /* The gradient of each sparse table, device by device. They follow the columns if the host is to add them
     * up, and else lie in SPACE_ROWS. */
    row_block *rows;
    size_t row_block_count, rows_end;

    phase_plan *plan;           /* NULL without stages */
    LIST(device_program) parts; /* for each phase of the plan, or else for each replica */
} step_program;

#endif
