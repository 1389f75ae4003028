/* What attention does to a block of scores between its products: masks, the softmax and dropout. */
#include "devices/cpu/kernels/functions.h"
#include "devices/cpu/kernels/random.h"

/* The vector of a block that has one key and the queries from j on. */
#define GET(values, key) vector_load((values) + (key)*ATTENTION_BLOCK + j)
#define PUT(values, key, x) vector_store((values) + (key)*ATTENTION_BLOCK + j, x)

SPECIALIZED vector where(vector condition, vector yes, vector no)
{
    return VECTOR_IF(condition, EQUAL, vector_of(0), no, yes);
}

void KERNEL(allow)(const mask_block *masks, float *allowed, float *counts)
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

/* Turns products into scores, and returns the largest of them and `maximum`. A NaN stays among the scores. */
SPECIALIZED vector finish_scores(score_block block, int64_t j, vector maximum)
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
        maximum = vector_maximum(maximum, score);
    }
    return maximum;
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

void KERNEL(softmax)(const score_block *given, float *maxima, float *sums, float *shrinkage)
{
    const score_block block = *given;
    for (int64_t j = 0; j < block.queries; j += LANES) {
        vector maximum = finish_scores(block, j, GET(maxima, 0));
        dropout dropping = dropout_of(&block, j);
        vector sum = {0};
        for (int64_t key = 0; key < block.keys; key++) {
            vector weight = vector_exp(GET(block.products, key) - maximum);
            sum += weight;
            PUT(block.products, key, block.random_key ? weight * dropout_factor(&dropping, key) : weight);
        }
        vector factor = vector_exp(GET(maxima, 0) - maximum);
        PUT(shrinkage, 0, factor);
        PUT(maxima, 0, maximum);
        PUT(sums, 0, GET(sums, 0) * factor + sum);
    }
    vector_leave();
}

void KERNEL(softmax_gradient)(const score_block *given, const softmax_summary *known, float *gradients,
                              float scale)
{
    const score_block block = *given;
    bool replaces_scores = block.allowed && block.settings->empty != EMPTY_PENALIZED;
    for (int64_t j = 0; j < block.queries; j += LANES) {
        vector maximum = GET(known->maxima, 0);
        vector factor = GET(known->factors, 0);
        vector delta = GET(known->deltas, 0);
        dropout dropping = dropout_of(&block, j);
        finish_scores(block, j, maximum);
        for (int64_t key = 0; key < block.keys; key++) {
            vector weight = vector_exp(GET(block.products, key) - maximum) * factor;
            vector kept = block.random_key ? dropout_factor(&dropping, key) : vector_of(1);
            vector of_score = (GET(gradients, key) * kept - delta) * scale * weight;
            PUT(gradients, key,
                replaces_scores ? where(GET(block.allowed, key), of_score, vector_of(0)) : of_score);
            PUT(block.products, key, weight * kept);
        }
    }
    vector_leave();
}

void KERNEL(scale_columns)(float *values, const float *factors, int64_t rows, int64_t columns)
{
    for (int64_t j = 0; j < columns; j += LANES) {
        vector factor = GET(factors, 0);
        for (int64_t i = 0; i < rows; i++)
            PUT(values, i, GET(values, i) * factor);
    }
}
