/* What attention does to a block of scores between its products: masks, the softmax and dropout. */
#include "devices/cpu/kernels/functions.h"
#include "devices/cpu/kernels/random.h"
#include "devices/cpu/kernels/vectors/pairs.h"

/* The vector of a block that has one key and the queries from j on. */
#define GET(values, key) vector_load((values) + (key)*ATTENTION_BLOCK + j)
#define PUT(values, key, x) vector_store((values) + (key)*ATTENTION_BLOCK + j, x)

SPECIALIZED vector where(vector condition, vector yes, vector no)
{
    return VECTOR_IF(condition, EQUAL, vector_of(0), no, yes);
}

static void allow(const mask_block *masks, float *allowed, float *counts)
{
    const vector zero = {0};
    for (int64_t j = 0; j < masks->queries; j += LANES) {
        vector last_seen = __builtin_convertvector(vector_lane_numbers(), vector) + (float)(j + masks->reach);
        vector is_query = where(GET(masks->query_mask, 0), vector_of(1), zero);
        vector count = zero;
        for (int64_t key = 0; key < masks->keys; key++) {
            vector sees = VECTOR_IF(vector_of((float)key), LESS_EQUAL, last_seen, is_query, zero);
            sees = where(vector_of(masks->key_mask[key]), sees, zero);
            sees = masks->mask ? where(GET(masks->mask, key), sees, zero) : sees;
            PUT(allowed, key, sees);
            count += sees;
        }
        PUT(counts, 0, count);
    }
}

/* Whether the products are the scores but for a positive scale, and nothing is dropped. */
SPECIALIZED bool is_plain(const score_block *block)
{
    return !block->bias && !block->allowed && !block->random_key && block->settings->scale > 0;
}

/* Turns the products of a block that is not plain into scores. A NaN stays among them. */
SPECIALIZED void finish_scores(score_block block, int64_t j)
{
    float scale = block.settings->scale;
    bool adds = block.settings->empty == EMPTY_PENALIZED;
    vector fill = GET(block.fills, 0);
    for (int64_t key = 0; key < block.keys; key++) {
        vector score = GET(block.products, key) * scale;
        if (block.bias)
            score += GET(block.bias, key);
        if (block.allowed)
            score = where(GET(block.allowed, key), score, adds ? score + fill : fill);
        PUT(block.products, key, score);
    }
}

/* Four at a time, so that none waits for the last. */
SPECIALIZED vector largest_of(const float *values, int64_t keys, int64_t j)
{
    vector largest = vector_of(-INFINITY);
    int64_t key = 0;
    for (; key + 4 <= keys; key += 4)
        largest = vector_maximum(largest,
                                 vector_maximum(vector_maximum(GET(values, key), GET(values, key + 1)),
                                                vector_maximum(GET(values, key + 2), GET(values, key + 3))));
    for (; key < keys; key++)
        largest = vector_maximum(largest, GET(values, key));
    return largest;
}

/* The dropout of a vector of queries. */
typedef struct dropout {
    stream_seeds seeds;
    vector_bits first_positions;
    float rate, kept_factor;
} dropout;

SPECIALIZED dropout dropout_of(const score_block *block, int64_t j)
{
    vector_bits queries = (vector_bits)vector_lane_numbers() + (uint32_t)j;
    return (dropout){block->random_key ? seeds_of(block->random_key, block->stream) : (stream_seeds){0},
                     queries * block->query_step + block->first_position, block->settings->dropout,
                     block->settings->kept_factor};
}

SPECIALIZED vector dropout_factor(const dropout *self, int64_t key)
{
    vector draw = vector_random(self->seeds, self->first_positions + (uint32_t)key);
    return VECTOR_IF(vector_of(self->rate), LESS_EQUAL, draw, vector_of(self->kept_factor), vector_of(0));
}

/* A vector of queries on its way through a block's keys. */
typedef struct strip {
    score_block block;
    int64_t j;
    bool is_plain;
    float scale; /* that the products still lack */
    dropout dropping;
    vector maximum;
} strip;

SPECIALIZED strip strip_at(score_block block, int64_t j, bool is_plain)
{
    if (block.is_triangular)
        block.keys = smaller(block.keys, round_up(j + 1, TRIANGLE_STEP));
    if (is_plain)
        return (strip){block, j, true, .scale = block.settings->scale};
    finish_scores(block, j);
    return (strip){block, j, false, 1, .dropping = dropout_of(&block, j)};
}

SPECIALIZED vector exponential_at(const strip *self, int64_t key)
{
    int64_t j = self->j;
    return vector_softmax_exp(GET(self->block.products, key) * self->scale - self->maximum);
}

SPECIALIZED vector after_dropout(const strip *self, int64_t key, vector x)
{
    return self->is_plain || !self->block.random_key ? x : x * dropout_factor(&self->dropping, key);
}

/* Weighs an even key and the next, if there is one. Returns the sum of their weights before dropout. */
SPECIALIZED vector weigh_keys(const strip *self, int64_t key, bool has_odd)
{
    int64_t j = self->j;
    vector even = exponential_at(self, key);
    vector odd = has_odd ? exponential_at(self, key + 1) : vector_of(0);
    vector sum = even + odd;
    even = after_dropout(self, key, even);
    odd = after_dropout(self, key + 1, odd);
    if (IS_PAIRED) {
        PUT(self->block.key_pairs, key / 2, pair_zipped(pair_rounded(even, odd)));
    } else {
        PUT(self->block.products, key, even);
        PUT(self->block.products, key + 1, odd);
    }
    return sum;
}

SPECIALIZED void softmax_of(const score_block *block, bool is_plain, float *maxima, float *sums,
                            float *shrinkage)
{
    for (int64_t j = 0; j < block->queries; j += LANES) {
        strip self = strip_at(*block, j, is_plain);
        self.maximum =
            vector_maximum(GET(maxima, 0), largest_of(self.block.products, self.block.keys, j) * self.scale);
        vector sum = {0};
        for (int64_t pair = 0; pair < self.block.keys / 2; pair++)
            sum += weigh_keys(&self, 2 * pair, true);
        if (self.block.keys % 2)
            sum += weigh_keys(&self, self.block.keys - 1, false);
        vector factor = vector_softmax_exp(GET(maxima, 0) - self.maximum);
        PUT(shrinkage, 0, factor);
        PUT(maxima, 0, self.maximum);
        PUT(sums, 0, GET(sums, 0) * factor + sum);
    }
}

static void softmax(const score_block *block, float *maxima, float *sums, float *shrinkage)
{
    if (is_plain(block))
        softmax_of(block, true, maxima, sums, shrinkage);
    else
        softmax_of(block, false, maxima, sums, shrinkage);
    vector_leave();
}

typedef struct gradient_strip {
    strip scores;
    float *gradients;
    float scale;
    vector factor, delta;
    vector_pair is_query; /* the other lanes become 0, since the last query may be paired with one */
} gradient_strip;

typedef struct weight_and_gradient {
    vector weight, of_score;
} weight_and_gradient;

SPECIALIZED weight_and_gradient pull_back_key(const gradient_strip *self, int64_t key)
{
    const strip *scores = &self->scores;
    int64_t j = scores->j;
    vector weight = exponential_at(scores, key) * self->factor;
    vector kept = after_dropout(scores, key, vector_of(1));
    vector of_score = (GET(self->gradients, key) * kept - self->delta) * self->scale * weight;
    if (!scores->is_plain && scores->block.allowed && scores->block.settings->empty != EMPTY_PENALIZED)
        of_score = where(GET(scores->block.allowed, key), of_score, vector_of(0));
    return (weight_and_gradient){weight * kept, of_score};
}

/* Pairs of queries overwrite only what this strip and the earlier ones have read. */
SPECIALIZED void pull_back_keys(const gradient_strip *self, int64_t key, bool has_odd)
{
    const score_block *block = &self->scores.block;
    int64_t j = self->scores.j;
    weight_and_gradient even = pull_back_key(self, key);
    weight_and_gradient odd = has_odd ? pull_back_key(self, key + 1) : (weight_and_gradient){{0}, {0}};
    if (IS_PAIRED) {
        vector_pair weights = pair_rounded(even.weight, odd.weight) & self->is_query;
        vector_pair of_scores = pair_rounded(even.of_score, odd.of_score) & self->is_query;
        pair_store_apart(block->products + key * ATTENTION_BLOCK + j / 2, ATTENTION_BLOCK, weights);
        pair_store_apart(self->gradients + key * ATTENTION_BLOCK + j / 2, ATTENTION_BLOCK, of_scores);
        PUT(block->key_pairs, key / 2, pair_zipped(of_scores));
    } else {
        PUT(block->products, key, even.weight);
        PUT(block->products, key + 1, odd.weight);
        PUT(self->gradients, key, even.of_score);
        PUT(self->gradients, key + 1, odd.of_score);
    }
}

SPECIALIZED void softmax_gradient_of(const score_block *block, bool is_plain, const softmax_summary *known,
                                     float *gradients, float scale)
{
    for (int64_t j = 0; j < block->queries; j += LANES) {
        gradient_strip self = {
            strip_at(*block, j, is_plain),    gradients, scale, GET(known->factors, 0), GET(known->deltas, 0),
            first_of_pair(block->queries - j)};
        self.scores.maximum = GET(known->maxima, 0);
        for (int64_t pair = 0; pair < self.scores.block.keys / 2; pair++)
            pull_back_keys(&self, 2 * pair, true);
        if (self.scores.block.keys % 2)
            pull_back_keys(&self, self.scores.block.keys - 1, false);
    }
}

static void softmax_gradient(const score_block *block, const softmax_summary *known, float *gradients,
                             float scale)
{
    if (is_plain(block))
        softmax_gradient_of(block, true, known, gradients, scale);
    else
        softmax_gradient_of(block, false, known, gradients, scale);
    vector_leave();
}

const attention_kernels KERNEL(attention) = {
    IS_PAIRED, KERNEL(pack_panel), KERNEL(unpack_panel), KERNEL(multiply_panels), allow,
    softmax,   softmax_gradient,
};
