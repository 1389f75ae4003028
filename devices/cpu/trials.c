/* Finds by trial whether brief programs run faster on one thread than on all. */
#include "devices/cpu/trials.h"

#include "core/base/integers.h"

#include <math.h>

enum {
    ROUND_RUNS = 120, /* a multiple of most steps' runs */
    LEAST_ROUNDS = 2, /* between trials. They double while the trials fail */
    MOST_ROUNDS = 32,
    ALLOWED_LAG = 12,       /* runs by which a trial may fall behind, as caches fill and threads wake */
    MOST_BROKEN_ROUNDS = 4, /* in a row. Fewer are put down to interruptions */
};

static void end_trial(trials *self, bool has_won)
{
    self->is_trying = false;
    self->runs_alone ^= !has_won;
    self->rounds = 0;
    self->rounds_between_trials =
        has_won ? 0 : (int)smaller(2 * self->rounds_between_trials + 1, MOST_ROUNDS);
}

/* The better of two rounds counts, since one may have been interrupted. */
static void end_round(trials *self, double seconds)
{
    self->seconds_to_beat = fmin(seconds, self->last_seconds);
    self->last_seconds = seconds;
    self->broken_rounds = 0;
    self->is_trying = ++self->rounds >= LEAST_ROUNDS + self->rounds_between_trials;
    self->runs_alone ^= self->is_trying;
}

static void break_round(trials *self)
{
    if (self->is_trying)
        end_trial(self, false);
    self->runs = 0;
    if (++self->broken_rounds > MOST_BROKEN_ROUNDS)
        *self = (trials){0};
}

bool trials_note_run(trials *self, double start, double end)
{
    if (end - start >= BRIEF_SECONDS) {
        break_round(self);
        return false;
    }
    if (!self->runs++)
        self->round_start = start;
    double seconds = end - self->round_start;
    double share = fmin(1, (double)(self->runs + ALLOWED_LAG) / ROUND_RUNS);
    bool has_lost = self->is_trying && seconds >= share * self->seconds_to_beat;
    if (!has_lost && self->runs < ROUND_RUNS)
        return true;
    if (self->is_trying)
        end_trial(self, !has_lost);
    else
        end_round(self, seconds);
    self->runs = 0;
    return true;
}
