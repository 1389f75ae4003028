/* Choosing the next token from a model's logits. */
#include "estimator/generation/sampling.h"

#include "core/base/random.h"

#include <float.h>

/* The tokens are sorted only as far as they are asked for, which is seldom more than a few dozen. Those that
 * have a rank lie at the end, the likeliest last, and the others form a heap before them. */
typedef struct ranking {
    const float *logits;
    int32_t *tokens;
    int64_t count, unranked;
    double temperature;
    float largest;
} ranking;

static bool is_likelier(const float *logits, int32_t a, int32_t b)
{
    return logits[a] > logits[b] || (logits[a] == logits[b] && a < b);
}

static void sink(ranking *self, int64_t place, int32_t token)
{
    int32_t *heap = self->tokens;
    for (int64_t child; (child = 2 * place + 1) < self->unranked; place = child) {
        child += child + 1 < self->unranked && is_likelier(self->logits, heap[child + 1], heap[child]);
        if (!is_likelier(self->logits, heap[child], token))
            break;
        heap[place] = heap[child];
    }
    heap[place] = token;
}

static int32_t token_of_rank(ranking *self, int64_t rank)
{
    while (self->count - self->unranked <= rank) {
        int32_t likeliest = self->tokens[0];
        self->unranked--;
        sink(self, 0, self->tokens[self->unranked]);
        self->tokens[self->unranked] = likeliest;
    }
    return self->tokens[self->count - 1 - rank];
}

static ranking start_ranking(const sampler *owner, const float *logits)
{
    ranking self = {logits, owner->ranking, owner->vocabulary, owner->vocabulary,
                    .temperature = owner->rules.temperature};
    for (int32_t token = owner->vocabulary; token-- > 0;)
        sink(&self, token, token);
    self.largest = logits[self.tokens[0]];
    return self;
}

/* A token's chance, divided by that of the likeliest. */
static double weight_of(const ranking *self, int32_t token)
{
    return exp(((double)self->logits[token] - self->largest) / self->temperature);
}

/* Some of the likeliest tokens, and the sum of their weights. */
typedef struct choice {
    int64_t count;
    double weight;
} choice;

static choice all_tokens(const ranking *self)
{
    choice all = {self->count, 0};
    for (int32_t token = 0; token < self->count; token++)
        all.weight += weight_of(self, token);
    return all;
}

/* Those that are as likely as the last are kept too. */
static choice top_tokens(ranking *self, int64_t count)
{
    float least = self->logits[token_of_rank(self, count - 1)];
    choice top = {0};
    while (top.count < self->count && self->logits[token_of_rank(self, top.count)] >= least)
        top.weight += weight_of(self, token_of_rank(self, top.count++));
    return top;
}

/* The fewest, but at least one, that have this share of the weight. */
static choice share_of(ranking *self, choice whole, double share)
{
    choice part = {0};
    do
        part.weight += weight_of(self, token_of_rank(self, part.count++));
    while (part.count < whole.count && part.weight < share * whole.weight);
    return part;
}

static int32_t draw(const sampler *self, const float *logits, int64_t position)
{
    const sampling_rules *rules = &self->rules;
    ranking ranks = start_ranking(self, logits);
    choice kept =
        rules->top_k && rules->top_k < ranks.count ? top_tokens(&ranks, rules->top_k) : all_tokens(&ranks);
    if (rules->top_p < 1)
        kept = share_of(&ranks, kept, rules->top_p);
    double drawn = random_uniform(&(random_stream){rules->key, (uint64_t)position});
    return token_of_rank(&ranks, share_of(&ranks, kept, drawn).count - 1);
}

static int32_t likeliest(const float *logits, int32_t count)
{
    int32_t best = 0;
    float largest = logits[0];
    for (int32_t token = 1; token < count; token++)
        if (logits[token] > largest) {
            best = token;
            largest = logits[token];
        }
    return best;
}

static void penalize_repetitions(const sampler *self, float *logits)
{
    float penalty = (float)self->rules.repetition_penalty;
    for (int32_t token = 0; token < self->vocabulary; token++)
        if (self->has_occurred[token])
            logits[token] = logits[token] < 0 ? fmaxf(logits[token] * penalty, -FLT_MAX)
                                              : fminf(logits[token] / penalty, FLT_MAX);
}

bool sampler_start(sampler *self, arena *memory, sampling_rules rules, int32_t vocabulary)
{
    *self = (sampler){rules, vocabulary, arena_allocate(memory, (size_t)vocabulary, sizeof(bool)),
                      arena_allocate(memory, (size_t)vocabulary, sizeof(int32_t))};
    return self->has_occurred && self->ranking;
}

int32_t sampler_choose(const sampler *self, float *logits, int64_t position)
{
    if (self->rules.repetition_penalty != 1)
        penalize_repetitions(self, logits);
    return self->rules.temperature > 0 ? draw(self, logits, position) : likeliest(logits, self->vocabulary);
}
