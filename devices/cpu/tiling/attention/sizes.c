/* The sizes of attention, and where its panels lie in scratch memory. */
#include "devices/cpu/tiling/attention/attention.h"

enum {
    CROWDED_PITCH = 128 /* a strip of such rows would fall into few of the cache's sets */
};

static int64_t pitch_for(int64_t width)
{
    int64_t pitch = round_up(width, MOST_LANES);
    return pitch % CROWDED_PITCH ? pitch : pitch + LINE_FLOATS;
}

static int64_t panels_size(const attention *sizes)
{
    return ATTENTION_BLOCK * (4 * sizes->pitch + 3 * sizes->value_pitch);
}

attention attention_plan(plan *owner)
{
    const int64_t *queries = owner->operands[ATTENTION_QUERIES].shape.dims;
    const int64_t *values = owner->operands[ATTENTION_VALUES].shape.dims;
    causality causal = owner->source->attributes.attention.causal;
    attention self = {
        queries[0], queries[2], values[2], queries[1], values[1], queries[3], .value_width = values[3]};
    self.members = self.heads / self.groups;
    self.query_blocks = divide_up(self.queries, ATTENTION_BLOCK);
    self.key_blocks = divide_up(self.keys, ATTENTION_BLOCK);
    self.pitch = pitch_for(self.width);
    self.value_pitch = pitch_for(self.value_width);
    int64_t pairs_of_panels = owner->source->op == OP_ATTENTION ? 1 : 2;
    self.slot_size = LINE_FLOATS + pairs_of_panels * ATTENTION_BLOCK * (self.pitch + self.value_pitch);
    self.reach = causal == CAUSAL_NONE ? self.keys : causal == CAUSAL_FROM_END ? self.keys - self.queries : 0;
    for (int index = ATTENTION_QUERY_MASK; index <= ATTENTION_MASK; index++)
        self.has_masks |= plan_has_input(owner, index);
    self.shares = 1;
    bool is_paired = owner->kernels->pairs && owner->operands[ATTENTION_QUERIES].dtype == MR_BFLOAT16;
    self.kernels = is_paired ? owner->kernels->pairs->attention : owner->kernels->attention;
    owner->own_size = (int64_t)(sizeof(attention_scratch) / sizeof(float)) + panels_size(&self);
    return self;
}

/* They may be idle for an eighth of the time, about what a finer cut would cost. */
bool keeps_threads_busy(const plan *owner, const attention *sizes, int64_t tiles_of_group)
{
    return tiles_fill_threads(owner->groups * sizes->examples * sizes->groups * tiles_of_group,
                              owner->threads);
}

int64_t tiles_of_whole_groups(const plan *owner, const attention *sizes)
{
    int64_t scores = sizes->examples * sizes->heads * sizes->queries * sizes->keys;
    return independent_tiles(owner, sizes->examples * sizes->groups, scores * MOST_LANES);
}

static panel take_panel(float **next, int64_t pitch, int64_t width)
{
    *next += ATTENTION_BLOCK * pitch;
    return (panel){*next - ATTENTION_BLOCK * pitch, pitch, width};
}

attention_block attention_block_at(const work *at, int64_t head)
{
    const attention *sizes = at->plan->details;
    attention_block block = {at, sizes, (attention_scratch *)at->own, .example = head / sizes->heads,
                             .head = head % sizes->heads};
    block.group = block.head / sizes->members;
    float *next = (float *)(block.scratch + 1);
    query_panels *panels = &block.panels;
    panels->queries = take_panel(&next, sizes->pitch, sizes->width);
    panels->query_columns = take_panel(&next, sizes->pitch, sizes->width).values;
    panels->result = take_panel(&next, sizes->value_pitch, sizes->value_width);
    panels->upstream = take_panel(&next, sizes->value_pitch, sizes->value_width);
    panels->upstream_columns = take_panel(&next, sizes->value_pitch, sizes->value_width).values;
    panels->of_queries = take_panel(&next, sizes->pitch, sizes->width);
    panels->share_of_queries = take_panel(&next, sizes->pitch, sizes->width);
    return block;
}

float *own_slots(const attention_block *block)
{
    return (float *)(block->scratch + 1) + panels_size(block->sizes);
}

key_slot attention_slot_at(const attention *sizes, float *slots, int64_t index)
{
    key_slot slot = {.is_finite = slots + index * sizes->slot_size};
    float *next = slot.is_finite + LINE_FLOATS;
    slot.keys = take_panel(&next, sizes->pitch, sizes->width);
    slot.values = take_panel(&next, sizes->value_pitch, sizes->value_width);
    if (next < slot.is_finite + sizes->slot_size) {
        slot.of_keys = take_panel(&next, sizes->pitch, sizes->width);
        slot.of_values = take_panel(&next, sizes->value_pitch, sizes->value_width);
    }
    return slot;
}
