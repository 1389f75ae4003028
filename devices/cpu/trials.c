/* Finds by trial whether brief programs run faster on one thread than on all. */
#include "devices/cpu/trials.h"

#include "core/base/integers.h"

#include <math.h>

enum {
    ROUND_RUNS = 120, /* a multiple of most steps' runs */
    LEAST_ROUNDS = 2, /* between trials. They double while the trials fail */
    MOST_ROUNDS = 32,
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
    self->is_trying = ++self->rounds >= LEAST_ROUNDS + self->rounds_between_trials;
    self->runs_alone ^= self->is_trying;
}

bool trials_note_run(trials *self, double start, double end)
{
    if (end - start >= BRIEF_SECONDS) {
        *self = (trials){0};
        return false;
    }
    if (!self->runs++)
        self->round_start = start;
    double seconds = end - self->round_start;
    bool has_lost = self->is_trying && seconds >= self->seconds_to_beat;
    if (!has_lost && self->runs < ROUND_RUNS)
        return true;
    if (self->is_trying)
        end_trial(self, !has_lost);
    else
        end_round(self, seconds);
    self->runs = 0;
    return true;
}
