/* Bucketing: sorting a window of sequences by length, so that each batch needs little padding. */
#include "data/text/bucket.h"

#include "core/base/integers.h"
#include "data/iterator/batch.h"
#include "data/text/token_arrays.h"

#include <millrace/sequences.h>

#include <stdlib.h>

enum {
    WINDOW_BATCHES = 64,
    MOST_BATCH_SIZE = 1 << 16,
};

typedef struct bucketing {
    int64_t batch_size;
    LIST(const char *) names;
    bool leaves_lengths; /* subwords have a few already, and their 0 may be a token */
} bucketing;

typedef struct sequence {
    int64_t arrival;
    int64_t length; /* without its padding, and at last that of its batch */
} sequence;

/* Consecutive slots of the input, which are served in another order. */
typedef struct window {
    int64_t epoch, first, count;
    bool is_loaded;
    element_plan *plans; /* by arrival */
    sequence *order;
    int64_t common_size; /* of the arrays as they came; INT64_MAX if they differ */
} window;

static int64_t window_slots(const bucketing *settings)
{
    return WINDOW_BATCHES * settings->batch_size;
}

static mr_array *need_sequence(element_plan *plan, const char *name)
{
    mr_array *array = element_need_numbers(&plan->payload, name);
    if (array && array->shape.rank)
        return array;
    if (array)
        error_set(plan->payload.error, MR_INVALID_ARGUMENT, "\"%s\" is one number, not a sequence to bucket",
                  name);
    error_prefix(plan->payload.error, "%s", origin_text(plan->from).text);
    return NULL;
}

static int64_t unpadded_length(const mr_array *array)
{
    const char *bytes = array->data;
    size_t size = array_bytes(array);
    size_t used = size;
    while (used && !bytes[used - 1])
        used--;
    return used ? divide_up((int64_t)used, (int64_t)size / array->shape.dims[0]) : 0;
}

static bool fill(reader *self)
{
    const bucketing *settings = self->dataset->settings;
    window *held = self->state;
    for (held->count = 0; held->count < window_slots(settings); held->count++) {
        element_plan *plan = &held->plans[held->count];
        element_plan_reset(plan);
        if (!reader_fetch(self->inputs[0], held->epoch, held->first + held->count, plan))
            break;
        const mr_array *array = need_sequence(plan, settings->names.items[0]);
        if (!array)
            break;
        int64_t size = array->shape.dims[0];
        held->order[held->count] =
            (sequence){held->count, settings->leaves_lengths ? size : unpadded_length(array)};
        held->common_size = !held->count || size == held->common_size ? size : INT64_MAX;
    }
    return !reader_failed(self);
}

static int compare_sequences(const void *a, const void *b)
{
    const sequence *first = a;
    const sequence *second = b;
    int64_t difference =
        first->length != second->length ? first->length - second->length : first->arrival - second->arrival;
    return (difference > 0) - (difference < 0);
}

static void shuffle_batches(sequence *order, int64_t batches, int64_t batch_size, random_stream draws)
{
    for (int64_t last = batches - 1; last > 0; last--) {
        sequence *one = order + last * batch_size;
        sequence *other = order + (int64_t)random_below(&draws, (uint64_t)last + 1) * batch_size;
        for (int64_t i = 0; i < batch_size; i++) {
            sequence kept = one[i];
            one[i] = other[i];
            other[i] = kept;
        }
    }
}

/* A short last batch is left as it came, since dropping it must not drop the longest. */
static void sort(const reader *self)
{
    const bucketing *settings = self->dataset->settings;
    window *held = self->state;
    int64_t batches = held->count / settings->batch_size;
    qsort(held->order, (size_t)(batches * settings->batch_size), sizeof *held->order, compare_sequences);
    uint64_t key = random_mix(random_mix(self->key, (uint64_t)held->epoch), (uint64_t)held->first);
    if (self->dataset->is.is_shuffled)
        shuffle_batches(held->order, batches, settings->batch_size, (random_stream){.key = key});
}

static void choose_lengths(window *held, int64_t batch_size)
{
    for (int64_t first = 0; first < held->count; first += batch_size) {
        int64_t end = smaller(first + batch_size, held->count);
        int64_t longest = 0;
        for (int64_t i = first; i < end; i++)
            longest = larger(longest, held->order[i].length);
        for (int64_t i = first; i < end; i++)
            held->order[i].length = padded_length((size_t)longest, larger(held->common_size, 1));
    }
}

static bool load(reader *self, int64_t epoch, int64_t first)
{
    const bucketing *settings = self->dataset->settings;
    window *held = self->state;
    held->epoch = epoch;
    held->first = first;
    held->is_loaded = fill(self);
    if (!held->is_loaded)
        return false;
    if (!self->how.needs_no_labels) /* which is prediction */
        sort(self);
    choose_lengths(held, settings->batch_size);
    return true;
}

static bool resize(element_plan *plan, const char *name, int64_t length)
{
    mr_array *array = need_sequence(plan, name);
    if (!array)
        return false;
    mr_array old = *array;
    array->shape.dims[0] = length;
    if (length <= old.shape.dims[0])
        return true;
    char *values = element_add(&plan->payload, old.name, old.dtype, array->shape);
    if (values)
        memcpy(memset(values, 0, array_bytes(array)), old.data, array_bytes(&old));
    return values != NULL;
}

static bool fetch_bucketed(reader *self, int64_t epoch, int64_t slot, element_plan *out)
{
    const bucketing *settings = self->dataset->settings;
    window *held = self->state;
    int64_t place = slot % window_slots(settings);
    bool is_held = held->is_loaded && held->epoch == epoch && held->first == slot - place;
    if (!is_held && !load(self, epoch, slot - place))
        return false;
    out->skipped = place <= held->count ? held->plans[place].skipped : 0;
    if (place >= held->count)
        return false;
    const element_plan *chosen = &held->plans[held->order[place].arrival];
    out->from = chosen->from;
    out->ticket = chosen->ticket;
    out->payload.error = self->how.error;
    bool done = element_append_copies(&out->payload, &chosen->payload);
    for (size_t i = 0; done && !settings->leaves_lengths && i < settings->names.count; i++)
        done = resize(out, settings->names.items[i], held->order[place].length);
    return done;
}

static bool open_window(reader *self)
{
    window *held = self->state;
    size_t slots = (size_t)window_slots(self->dataset->settings);
    held->plans = arena_allocate(self->how.memory, slots, sizeof *held->plans);
    held->order = arena_allocate(self->how.memory, slots, sizeof *held->order);
    return held->plans && held->order;
}

static void close_window(reader *self)
{
    window *held = self->state;
    for (int64_t i = 0; held->plans && i < window_slots(self->dataset->settings); i++)
        element_plan_free(&held->plans[i]);
}

static const dataset_kind bucket_kind = {
    .name = "bucket",
    .fetch = fetch_bucketed,
    .state_size = sizeof(window),
    .open = open_window,
    .close = close_window,
};

bool bucket_changes_padding(const mr_dataset *transform)
{
    const bucketing *settings = transform->settings;
    return transform->kind == &bucket_kind && !settings->leaves_lengths;
}

static const char *usual_name(const traits *is)
{
    return is->has_subwords ? TOKEN_IDS_ARRAY : is->text_name ? is->text_name : "x";
}

mr_dataset *mr_dataset_bucket_ex(const mr_dataset_bucket_options *options)
{
    mr_dataset_bucket_options given;
    if (!OPTIONS_READ(&given, options))
        return NULL;
    const traits *is = &given.dataset->is;
    if (given.batch_size < 1 || given.batch_size > MOST_BATCH_SIZE)
        return dataset_refuse(given.dataset, "a bucket's batch size must be from 1 to %d, not %" PRId64,
                              MOST_BATCH_SIZE, given.batch_size);
    if (is->is_batched)
        return dataset_refuse(given.dataset, "bucket makes the batches itself; leave out the batch stage");
    bucketing start = {.batch_size = given.batch_size, .leaves_lengths = is->has_subwords};
    mr_dataset *self = transform_new(dataset_collected(given.dataset), &bucket_kind, &start, sizeof start);
    if (!self)
        return NULL;
    bucketing *settings = self->settings;
    const char *usual[] = {usual_name(is), NULL};
    for (const char *const *name = text_count(given.names) ? given.names : usual; *name; name++) {
        (void)LIST_PUSH(&self->base.memory, &settings->names, arena_string(&self->base.memory, *name));
        dataset_note(self, "%s", *name);
    }
    dataset_note(self, "%" PRId64, given.batch_size);
    if (is->is_shuffled)
        dataset_randomize(self, 0);
    return mr_dataset_batch(dataset_finish(self), given.batch_size, given.drop_remainder);
}
