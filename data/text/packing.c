/* Packing documents into sequences of one length, for a language model. */
#include "data/text/packing.h"

#include "core/base/integers.h"
#include "data/engine/reader.h"
#include "data/text/token_arrays.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

/* A long document is tokenized in parts, to bound the memory. */
enum {
    USUAL_PART_BYTES = 1 << 20,
    LONGEST_PART_BYTES = 16 << 20, /* where no gap between words is found */
};

/* A document that could not be read. It is a bad example of its own, which a later skip_bad can leave out. */
typedef struct fault {
    origin from;
    mr_status code;
    const char *message;
} fault;

/* Its examples are the faults, and then the sequences. */
typedef struct packing {
    int32_t *ids;
    size_t count, capacity;
    int length;
    LIST(fault) faults;
} packing;

static void destroy(void *settings)
{
    memory_free(((packing *)settings)->ids);
}

static bool load_sequence(const invocation *from, mr_element *element)
{
    const packing *self = from->settings;
    size_t index = (size_t)from->index;
    if (index < self->faults.count)
        return FAIL(element->error, self->faults.items[index].code, "%s", self->faults.items[index].message);
    size_t first = (index - self->faults.count) * (size_t)self->length;
    size_t count = (size_t)smaller((int64_t)(self->count - first), (int64_t)self->length + 1);
    marked_tokens tokens = {.ids = {self->ids + first, .count = count}};
    return token_arrays_for_language_model(element, &tokens, self->length);
}

static void describe(const mr_dataset *dataset, int64_t index, origin_string *out)
{
    const packing *self = dataset->settings;
    if ((size_t)index < self->faults.count)
        *out = origin_text(self->faults.items[index].from);
    else
        snprintf(out->text, sizeof out->text, "%s sequence %" PRId64, dataset_first_source(dataset)->name,
                 index - (int64_t)self->faults.count);
}

static const dataset_kind packing_kind = {
    .name = "pack", .apply = load_sequence, .hides_inputs = true, .describe = describe, .destroy = destroy};

/* What filling one needs for a while. */
typedef struct packer {
    mr_dataset *dataset;
    packing *packed;
    const text_model *model;
    error_state *error;
    text waiting; /* of the present document, and not tokenized yet */
    bool has_begun_document;
    bool owes_end_token; /* which the tokenizer put after the document's first part */
    origin last;
} packer;

static bool add_ids(packer *self, const int32_t *ids, size_t count)
{
    packing *packed = self->packed;
    if (packed->count + count > packed->capacity) {
        size_t capacity = packed->count + packed->count / 2 + count;
        int32_t *grown = memory_resize(self->error, packed->ids, capacity, sizeof *ids);
        if (!grown)
            return false;
        packed->ids = grown;
        packed->capacity = capacity;
    }
    if (count)
        memcpy(packed->ids + packed->count, ids, count * sizeof *ids);
    packed->count += count;
    return true;
}

static bool last_is_end_token(const packer *self)
{
    const packing *packed = self->packed;
    const char *end = tokenizer_special(self->model->tokenizer, "eos_token");
    return end && packed->count &&
           packed->ids[packed->count - 1] == tokenizer_find(self->model->tokenizer, end);
}

/* Some tokenizers have added it themselves. */
static bool add_end_token(packer *self)
{
    const char *end = text_model_end_token(self->model, self->error);
    return end && (last_is_end_token(self) ||
                   add_ids(self, &(int32_t){tokenizer_find(self->model->tokenizer, end)}, 1));
}

/* Tokenizes the first bytes that are waiting. */
static bool add_part(packer *self, size_t size)
{
    if (!size)
        return true;
    bool begins = !self->has_begun_document;
    arena memory = {.error = self->error};
    encoded_text part;
    bool added =
        (!begins || !self->packed->count || add_end_token(self)) &&
        text_model_encode(self->model, &memory,
                          (encoding_request){{self->waiting.bytes, size}, .adds_special = begins}, &part) &&
        add_ids(self, part.ids.items, part.ids.count);
    arena_free(&memory);
    self->has_begun_document = true;
    self->waiting.length -= size;
    memmove(self->waiting.bytes, self->waiting.bytes + size, self->waiting.length);
    return added;
}

/* The last place in the newest bytes where a space follows a letter, which no token spans. 0 if there is
 * none. */
static size_t last_gap(const text *waiting, size_t newest)
{
    for (size_t place = waiting->length - 1; place > waiting->length - newest; place--)
        if (waiting->bytes[place] == ' ' && isascii(waiting->bytes[place - 1]) &&
            isalnum(waiting->bytes[place - 1]))
            return place;
    return 0;
}

/* Tokenizes what can be of a document that goes on after its `newest` bytes. */
static bool add_until_gap(packer *self, size_t newest)
{
    size_t gap = last_gap(&self->waiting, newest);
    size_t size = gap || self->waiting.length < LONGEST_PART_BYTES ? gap : self->waiting.length;
    if (!add_part(self, size))
        return false;
    if (size && last_is_end_token(self)) {
        self->packed->count--;
        self->owes_end_token = true;
    }
    return true;
}

static bool end_document(packer *self)
{
    bool added = add_part(self, self->waiting.length) && (!self->owes_end_token || add_end_token(self));
    self->has_begun_document = false;
    self->owes_end_token = false;
    return added;
}

static bool continues_document(const packer *self, origin next)
{
    return next.source->is.text_form == TEXT_PASSAGES && next.source == self->last.source &&
           next.index == self->last.index + 1;
}

static bool add_text(packer *self, origin from, mr_element *element)
{
    const mr_array *array = mr_element_find(element, "x");
    if (!array || array->dtype != MR_BYTES)
        return FAIL(self->error, MR_INVALID_ARGUMENT, "%s: it has no text in \"x\" to pack",
                    origin_text(from).text);
    if (!continues_document(self, from) && !end_document(self))
        return false;
    self->last = from;
    text_append_bytes(&self->waiting, array->data, array_bytes(array));
    if (self->error->code || self->waiting.length < USUAL_PART_BYTES ||
        from.source->is.text_form != TEXT_PASSAGES)
        return !self->error->code;
    return add_until_gap(self, array_bytes(array));
}

static bool add_example(packer *self, const element_plan *plan, mr_element *element)
{
    element_reset(element);
    element->origins = &plan->from;
    element_status status = element_plan_run(plan, element);
    if (status == ELEMENT_MADE || status == ELEMENT_DROPPED)
        return status == ELEMENT_DROPPED || add_text(self, plan->from, element);
    error_state *cause = element->error;
    if (cause->code == MR_OUT_OF_MEMORY || cause->code == MR_INVALID_ARGUMENT)
        return error_adopt(self->error, cause);
    arena *memory = &self->dataset->base.memory;
    fault kept = {plan->from, cause->code, arena_string(memory, cause->message)};
    error_clear(cause);
    self->dataset->skips_bad |= status == ELEMENT_SKIPPED;
    return kept.message && LIST_PUSH(memory, &self->packed->faults, kept);
}

static bool fill(mr_dataset *dataset, const text_model *model)
{
    arena memory = {.error = dataset_error(dataset)};
    packer self = {dataset, dataset->settings, model, memory.error, .waiting.memory = &memory};
    reading how = {.context = dataset->base.context, .memory = &memory, .error = memory.error};
    reader *input = reader_open(dataset->inputs.items[0], how);
    element_plan plan = {0};
    mr_element element = {.error = &(error_state){0}, .rows = 1};
    for (int64_t slot = 0;
         input && reader_fetch(input, 0, slot, &plan) && add_example(&self, &plan, &element); slot++)
        element_plan_reset(&plan);
    bool filled = object_ready(dataset) && end_document(&self);
    scratch_free(&element.memory);
    element_plan_free(&plan);
    reader_close(input);
    arena_free(&memory);
    return filled;
}

mr_dataset *packing_new(mr_dataset *input, const text_model *model, int length)
{
    if (input->is.size == MR_FOREVER)
        return dataset_refuse(input,
                              "documents without end cannot be packed; repeat after mr_dataset_prepare");
    mr_dataset *self =
        array_transform_new(input, &packing_kind, NULL, &(packing){.length = length}, sizeof(packing));
    if (!self || !fill(self, model))
        return NULL;
    const packing *packed = self->settings;
    const char *name = dataset_first_source(self)->name;
    if (packed->count < 2 && !packed->faults.count)
        error_set(dataset_error(self), MR_BAD_DATA,
                  "%s: there is nothing to learn, since %s has fewer than two tokens", name,
                  input->transform_count > 1 ? "the part that is taken of it" : "it");
    int64_t sequences = divide_up(larger((int64_t)packed->count - 1, 0), length);
    if (object_ready(self))
        mr_log(self->base.context, MR_LOG_INFO,
               "%s: packed %zu tokens into %" PRId64 " sequences of up to %d", name, packed->count, sequences,
               length);
    dataset_note_bytes(self, packed->ids, packed->count * sizeof *packed->ids);
    self->is.size = (int64_t)packed->faults.count + sequences;
    self->is.is_stream = false;
    self->is.has_holes = self->skips_bad;
    self->is.is_shuffled = false;
    self->is.chunk_rows = 0;
    return dataset_finish(self);
}
