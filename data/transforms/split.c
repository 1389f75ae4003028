/* Dividing examples into training and validation by a rule that gives each one its side. */
#include "data/engine/reader.h"
#include "data/engine/slots.h"
#include "data/transforms/strata.h"

#include <math.h>

typedef struct split {
    /* The rule. Only where the input's order is fixed is a slot the same example in every epoch. */
    bool (*holds_out)(const struct split *self, int64_t slot, origin example);
    lottery draw;
    crossing_list crossings;
    slot_list turns; /* by time: where each series' validation starts, and where it ends */
    bool validation;
    /* Where the input's order is fixed: a bit for each slot that is on this side, and how many of them come
     * before each word of bits. */
    uint64_t *members;
    int64_t *counts;
    int64_t word_count;
} split;

static bool holds_out_by_lot(const split *self, int64_t slot, origin example)
{
    (void)slot;
    return (lottery_lot(self->draw, example) < self->draw.share) != strata_crosses(&self->crossings, example);
}

static bool holds_out_by_time(const split *self, int64_t slot, origin example)
{
    (void)example;
    return slots_up_to(&self->turns, slot) % 2;
}

static bool is_member(const split *side, int64_t slot, origin example)
{
    return side->holds_out(side, slot, example) == side->validation;
}

static bool fetch_member(reader *self, int64_t epoch, int64_t slot, element_plan *out)
{
    const split *side = self->dataset->settings;
    int64_t word = 0;
    for (int64_t after = side->word_count; after - word > 1;) {
        int64_t middle = word + (after - word) / 2;
        *(side->counts[middle] <= slot ? &word : &after) = middle;
    }
    uint64_t bits = side->members[word];
    for (int64_t passed = side->counts[word]; passed < slot; passed++)
        bits &= bits - 1;
    return reader_fetch(self->inputs[0], epoch, word * 64 + __builtin_ctzll(bits), out);
}

static bool next_member(reader *self, element_plan *out)
{
    int64_t *fetched = self->state;
    *fetched = self->position ? *fetched : 0;
    for (int64_t skipped = 0;; element_plan_reset(out)) {
        bool has_plan = reader_fetch(self->inputs[0], self->epoch, (*fetched)++, out);
        skipped += out->skipped;
        out->skipped = skipped;
        if (!has_plan || is_member(self->dataset->settings, *fetched - 1, out->from))
            return has_plan;
    }
}

static const dataset_kind indexed_kind = {.name = "split", .fetch = fetch_member};
static const dataset_kind stream_kind = {.name = "split", .next = next_member, .state_size = sizeof(int64_t)};

typedef void slot_visitor(mr_dataset *self, int64_t slot, origin example, void *state);

/* Writes each plan of the input, without running any. */
static void visit_slots(mr_dataset *self, slot_visitor *visit, void *state)
{
    arena memory = {.error = dataset_error(self)};
    reading how = {.context = self->base.context, .memory = &memory, .error = memory.error};
    reader *all = object_ready(self) ? reader_open(self->inputs.items[0], how) : NULL;
    element_plan example = {0};
    for (int64_t slot = 0; all && reader_fetch(all, 0, slot, &example); slot++, element_plan_reset(&example))
        visit(self, slot, example.from, state);
    element_plan_free(&example);
    reader_close(all);
    arena_free(&memory);
}

static void add_if_member(mr_dataset *self, int64_t slot, origin example, void *state)
{
    (void)state;
    split *side = self->settings;
    bool belongs = is_member(side, slot, example);
    side->members[slot / 64] |= (uint64_t)belongs << slot % 64;
    self->is.size += belongs;
    side->counts[slot / 64 + 1] = self->is.size;
}

static void find_members(mr_dataset *self)
{
    split *side = self->settings;
    side->word_count = self->inputs.items[0]->is.size / 64 + 1;
    side->members = arena_allocate(&self->base.memory, (size_t)side->word_count, sizeof *side->members);
    side->counts = arena_allocate(&self->base.memory, (size_t)side->word_count + 1, sizeof *side->counts);
    self->is.size = 0;
    visit_slots(self, add_if_member, NULL);
}

static void end_series(mr_dataset *self, int64_t end)
{
    split *side = self->settings;
    int64_t start = side->turns.count ? side->turns.items[side->turns.count - 1] : 0;
    if (LIST_PUSH(&self->base.memory, &side->turns, end - llround(side->draw.share * (double)(end - start))))
        (void)LIST_PUSH(&self->base.memory, &side->turns, end);
}

static void notice_series(mr_dataset *self, int64_t slot, origin example, void *previous)
{
    if (slot && !origins_share_series(example, *(origin *)previous))
        end_series(self, slot);
    *(origin *)previous = example;
}

static void cut_by_time(mr_dataset *self)
{
    ((split *)self->settings)->holds_out = holds_out_by_time;
    self->is.is_split_by_time = true;
    dataset_note(self, "by time");
    visit_slots(self, notice_series, &(origin){0});
    end_series(self, self->is.size);
}

static bool stratify(mr_dataset *self)
{
    split *side = self->settings;
    dataset_note(self, "stratified");
    return strata_find_crossings(&self->base.memory, self->inputs.items[0], side->draw, &side->crossings);
}

mr_dataset *mr_dataset_split_ex(const mr_dataset_split_options *options)
{
    mr_dataset_split_options given;
    if (!OPTIONS_READ(&given, options))
        return NULL;
    if (!(given.validation_share > 0 && given.validation_share < 1))
        return dataset_refuse(given.dataset, "the validation share must lie between 0 and 1, not at %g",
                              given.validation_share);
    const traits *is = &given.dataset->is;
    if (is->is_batched || is->size == MR_FOREVER)
        return dataset_refuse(given.dataset,
                              "a split divides an epoch's examples; put it before batch and repeat");
    bool is_fixed = !is->is_stream && !is->is_shuffled && is->size >= 0;
    bool is_by_time = given.by_time || is->is_series;
    if (is->is_windowed)
        return dataset_refuse(given.dataset,
                              "windows share rows, which would lie on both sides; split before the window");
    if (is_by_time && (!is_fixed || given.stratify))
        return dataset_refuse(given.dataset, "a split by time needs examples of a known number in their "
                                             "order, and cannot stratify; split before any shuffle");
    double share = given.validation_share;
    split side = {holds_out_by_lot, {random_mix(given.seed, 0), share}, .validation = given.validation};
    mr_dataset *self =
        transform_new(given.dataset, is_fixed ? &indexed_kind : &stream_kind, &side, sizeof side);
    if (!self)
        return NULL;
    dataset_note(self, "%" PRIu64 " %.17g %d", given.seed, share, side.validation);
    if (given.stratify && !stratify(self))
        return NULL;
    if (is_by_time)
        cut_by_time(self);
    if (is_fixed)
        find_members(self);
    else
        self->is.size = MR_UNKNOWN;
    self->is.is_stream = !is_fixed;
    if (is->chunk_rows) /* a run of members then lies in one chunk, or in two */
        self->is.chunk_rows = 1 + (int64_t)((double)is->chunk_rows * (side.validation ? share : 1 - share));
    return dataset_finish(self);
}
