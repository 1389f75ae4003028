/* The inside of a dataset, and what a kind of source or transform supplies.
 *
 * Every dataset is an endless series of epochs, of which `epochs` make up one run; repeat only changes that
 * number. An epoch is a row of slots. Fetching a slot does no real work: it writes a plan, which says what
 * to load and which transforms to apply, and which any thread can run later. So a transform that reorders or
 * selects is arithmetic on slot numbers, and a place in the input is an epoch and a slot. */
#ifndef DATA_ENGINE_DATASET_H
#define DATA_ENGINE_DATASET_H

#include "core/context/object.h"
#include "data/engine/element.h"
#include "data/engine/files.h"

typedef struct element_plan element_plan;
typedef struct reader reader;
typedef struct invocation invocation;

typedef struct origin_string {
    char text[4096];
} origin_string;

typedef struct file_extent {
    size_t offset, size;
} file_extent;

/* Every function is optional. A source, or a transform of single elements, needs only `apply`. */
typedef struct dataset_kind {
    const char *name;

    /* On any thread: loads example `self->index`, or changes the element. False with no error drops it. */
    bool (*apply)(const invocation *self, mr_element *element);
    bool takes_lazy_arrays; /* `apply` copes with an array whose values are not computed yet */

    /* One of these runs on the iterator's thread, to write the plan for a slot: any slot, or the one at the
     * reader's `position`, where 0 starts an epoch. False is the epoch's end, or an error on the reader. */
    bool (*fetch)(reader *self, int64_t epoch, int64_t slot, element_plan *out);
    bool (*next)(reader *self, element_plan *out);

    size_t state_size; /* of each reader's zeroed `state` */
    bool (*open)(reader *self);
    void (*close)(reader *self); /* also after a failed open */
    bool keeps_classes_apart;    /* an input whose classes are not the transform's keeps its own numbers */
    bool hides_inputs;           /* no readers are opened for them */
    bool is_users_map;           /* nothing is known of what it does to an example */
    bool may_be_live;            /* what `next` has given may never come again */

    /* A source's: where an example came from, and a hash of its name that adding others does not change.
     * Default: the dataset's name and the index. */
    void (*describe)(const mr_dataset *self, int64_t index, origin_string *out);
    uint64_t (*identify)(const mr_dataset *self, int64_t index);

    /* A source's: the id that its file gives an example, if any; and the series that an example is of. */
    bool (*tell_id)(const mr_dataset *self, int64_t index, origin_string *out);
    int64_t (*find_series)(const mr_dataset *self, int64_t index);

    /* Of a source whose examples lie in memory as they are, and which therefore cannot fail: copies the array
     * at `place` of each of some examples; and starts to bring some into the cache. */
    void (*gather)(const mr_dataset *self, int place, const origin *rows, int64_t count, void *values);
    void (*prefetch)(const mr_dataset *self, const origin *rows, int64_t count);

    /* Of a source with `stored_parts`: where a part of an example lies, after that of the example before it;
     * and reading that part of some consecutive examples. See row_cache.h. */
    file_extent (*locate)(const mr_dataset *self, int part, int64_t index);
    bool (*read_stored)(error_state *error, const mr_dataset *self, int part, file_extent from, void *bytes);

    /* A hash of all that a source holds in memory, if its fingerprint has only a sample. */
    uint64_t (*hash_whole)(const mr_dataset *self);

    /* Of a transform that has read its input already: makes another like it, over a revised input. */
    mr_dataset *(*remake)(const mr_dataset *self, mr_dataset *input);

    void (*destroy)(void *settings);
} dataset_kind;

/* What a source's "x" is known to hold. */
typedef enum source_content {
    CONTENT_ARRAYS,
    CONTENT_IMAGES, /* encoded */
    CONTENT_PIXELS,
    CONTENT_TEXT,
    CONTENT_BYTES, /* encoded images or text */
} source_content;

/* How its texts belong together. A language model packs the last two. */
typedef enum text_form {
    TEXT_EXAMPLES,
    TEXT_PAIRS,
    TEXT_RECORDS, /* examples, of which some may be chats */
    TEXT_DOCUMENTS,
    TEXT_PASSAGES, /* of one document, each of which goes on where the one before it ends */
} text_form;

/* A source with `chunk_rows` is shuffled in groups of this many chunks, and keeps as many at hand. */
enum {
    SHUFFLED_CHUNKS = 16
};

/* What a transform inherits from its first input, and then corrects. */
typedef struct traits {
    int64_t size;   /* slots in an epoch, MR_UNKNOWN or MR_FOREVER */
    int64_t epochs; /* in a run, or MR_FOREVER */
    bool is_stream; /* slots are cheap to reach only in order */
    bool has_holes; /* a slot's example may be dropped when its plan is run */
    bool is_shuffled;
    bool is_batched;
    int64_t chunk_rows; /* if not 0, slots are cheap to reach only in a few runs of this many at a time */
    int random_transforms;
    source_content content;
    const char *text_name; /* the array of sentences, with CONTENT_TEXT */
    text_form text_form;
    int most_tokens;   /* if not 0, texts are cut there */
    bool has_subwords; /* their arrays have a few lengths, and a batch pads them with zeros unasked */
    int longest_list;  /* if not 0, "x" is a list of numbers whose length varies, up to this */
    const char *const *class_names;
    int class_count;
    bool has_unnamed_part;   /* it joins labels that have only numbers to named ones */
    bool has_renamed_labels; /* the array that the classes are for is no longer "y" */
    int vocabulary_size;
    bool has_columns;   /* that are yet to be encoded: see tables.h */
    bool is_series;     /* the examples follow in time, and hold their labels until windows part them */
    int leading_labels; /* of such a series: how many of its first columns are its labels */
    bool is_split_by_time, is_windowed;
    bool has_chosen_columns; /* of a table: they were asked for by name */
    const char *prepared;    /* the preprocessing that a file's examples have been through, or NULL */
    bool is_partly_prepared; /* it joins files that have been through different transforms */
} traits;

struct mr_dataset {
    object base;
    const dataset_kind *kind;
    void *settings;   /* the kind's own */
    const char *name; /* a source's path, or the array that a transform works on */
    LIST(mr_dataset *) inputs;
    LIST(const char *) files; /* that a source reads */
    uint64_t reading_hash;    /* of how it reads them, where a cursor need not care but a cache must */
    int stored_parts;         /* of each example, if they stay in a file */
    int transform_count;      /* itself and all above it */
    traits is;
    uint64_t hash;     /* of its own options and contents */
    uint64_t key;      /* of its random draws */
    uint64_t borrowed; /* a hash of the pointers into the program that it keeps, or 0 */
    bool calls_program;
    bool has_own_seed;
    bool is_live; /* a stream that is known not to start again */
    bool skips_bad;
    bool makes_input_a_label; /* by renaming "x" */
    bool is_incidental;       /* changes no example that the pipeline could take without it */
    bool has_told_shortfalls; /* so that each evaluation does not tell them again */
    int prefetch;
    const char *remembered;    /* JSON: its entry in mr_dataset_preprocessing */
    const char *preprocessing; /* these two are kept once they were asked for */
    mr_element first;
};

/* Each copies `settings`, or zeroes that many bytes if it is NULL. They return NULL on failure. */
mr_dataset *source_new(mr_context *mr, const dataset_kind *kind, const char *name, const void *settings,
                       size_t size);
mr_dataset *transform_new(mr_dataset *input, const dataset_kind *kind, const void *settings, size_t size);
mr_dataset *array_transform_new(mr_dataset *input, const dataset_kind *kind, const char *name,
                                const void *settings, size_t size); /* a NULL name is "x" */

/* Shares all with the original, which it keeps alive, but its list of inputs. NULL on failure. */
mr_dataset *dataset_copy(mr_dataset *transform);

/* The rest accept a NULL dataset, and leave any failure on the context for dataset_finish. */
void dataset_add_input(mr_dataset *self, mr_dataset *input);

/* Adds to the fingerprint whatever decides the elements. */
void dataset_note(mr_dataset *self, const char *format, ...) PRINTF_LIKE(2);
void dataset_note_bytes(mr_dataset *self, const void *bytes, size_t size);

/* Tells that the dataset calls this function of the program's, or reads this memory. Either may be NULL. */
void dataset_note_borrowed(mr_dataset *self, void (*function)(void), const void *data);

/* Whether the dataset, or a transform or source before it, passes the test. */
bool dataset_holds(const mr_dataset *self, bool (*test)(const mr_dataset *));

/* Whether any source or transform calls the program, and whether a transform may change examples so. */
bool dataset_calls_program(const mr_dataset *self);
bool dataset_has_maps(const mr_dataset *self);

/* The source that its first inputs lead to, whose name stands for the data in messages. */
const mr_dataset *dataset_first_source(const mr_dataset *self);

/* The first source that may be live, or NULL. */
const mr_dataset *dataset_live_source(const mr_dataset *self);

/* Gives a transform its key. A seed of 0 stands for the context's. */
void dataset_randomize(mr_dataset *self, uint64_t seed);

/* Copies class names, which end with NULL if `count` is MR_UNKNOWN. NULL is none. */
void dataset_set_classes(mr_dataset *self, const char *const *names, int64_t count);

/* The dataset, or NULL if an error is pending. */
mr_dataset *dataset_finish(mr_dataset *self);

/* Raises MR_INVALID_ARGUMENT on a handle's context, and returns NULL. */
mr_dataset *dataset_refuse(void *handle, const char *format, ...) PRINTF_LIKE(2);

/* A cache counts as one: its inputs were read when it was made. */
static inline bool dataset_is_source(const mr_dataset *self)
{
    return !self->inputs.count || (self->kind->hides_inputs && self->kind->apply);
}

static inline error_state *dataset_error(const mr_dataset *self)
{
    return self->base.memory.error;
}

/* A hash of everything that decides a dataset's epochs, but for the transform `ignored`, if not NULL. */
uint64_t dataset_fingerprint(const mr_dataset *self, const mr_dataset *ignored);

/* A size times a count, either of which may be MR_UNKNOWN or MR_FOREVER. */
int64_t size_times(int64_t size, int64_t count);

uint64_t hash_bytes(uint64_t seed, const void *bytes, size_t size);
uint64_t hash_string(uint64_t seed, const char *string);

origin_string origin_text(origin from);
origin_string
origin_text_with_partner(origin from); /* names its partner too, which may be what is at fault */
uint64_t origin_identity(origin from);

bool origin_id(origin from, origin_string *out); /* false if it has none */
bool origins_share_series(origin a, origin b);

#endif
