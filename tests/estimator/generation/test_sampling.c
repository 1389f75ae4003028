/* Choosing tokens, against chances that are worked out by hand. */
#include "tests/support/support.h"

#include "estimator/generation/sampling.h"

#include <math.h>

enum {
    TOKENS = 5,
    DRAWS = 20000,
};

/* `odds` are the exponentials of the logits, and `weights` are in proportion to the expected chances. */
static void check_chances(fixture *test, sampling_rules rules, const double odds[TOKENS],
                          const double weights[TOKENS])
{
    sampler self;
    assert_true(sampler_start(&self, &test->memory, rules, TOKENS));
    sampler_note(&self, 0);
    sampler_note(&self, 0);
    sampler_note(&self, 1);
    double counts[TOKENS] = {0};
    for (int64_t position = 0; position < DRAWS; position++) {
        float logits[TOKENS];
        for (int i = 0; i < TOKENS; i++)
            logits[i] = (float)log(odds[i]);
        counts[sampler_choose(&self, logits, position)]++;
    }
    double total = 0;
    for (int i = 0; i < TOKENS; i++)
        total += weights[i];
    for (int i = 0; i < TOKENS; i++) {
        double chance = weights[i] / total;
        if (fabs(counts[i] / DRAWS - chance) > 4 * sqrt(chance * (1 - chance) / DRAWS))
            fail_msg("token %d came with a share of %g, not %g", i, counts[i] / DRAWS, chance);
    }
}

#define VALUES(...) ((const double[]){__VA_ARGS__})

static void the_temperature_takes_a_root_of_the_odds(void **state)
{
    check_chances(*state, (sampling_rules){1, 1, .top_p = 1}, VALUES(4, 1, 9, 16, 25),
                  VALUES(4, 1, 9, 16, 25));
    check_chances(*state, (sampling_rules){1, 2, .top_p = 1}, VALUES(4, 1, 9, 16, 25), VALUES(2, 1, 3, 4, 5));
    check_chances(*state, (sampling_rules){1, 1e-30, .top_p = 1}, VALUES(4, 1, 30, 16, 25),
                  VALUES(0, 0, 1, 0, 0));
}

static void no_temperature_takes_the_first_of_the_likeliest(void **state)
{
    check_chances(*state, (sampling_rules){.repetition_penalty = 1}, VALUES(4, 1, 9, 9, 2),
                  VALUES(0, 0, 1, 0, 0));
}

static void top_k_keeps_ties_with_its_last_token(void **state)
{
    check_chances(*state, (sampling_rules){1, 1, 2, .top_p = 1}, VALUES(3, 1, 5, 3, 2),
                  VALUES(3, 0, 5, 3, 0));
    check_chances(*state, (sampling_rules){1, 1, 50, .top_p = 1}, VALUES(3, 1, 5, 3, 2),
                  VALUES(3, 1, 5, 3, 2));
}

static void top_p_keeps_the_token_that_crosses_it(void **state)
{
    check_chances(*state, (sampling_rules){1, 1, .top_p = 0.65}, VALUES(2, 1, 3, 4, 5),
                  VALUES(0, 0, 3, 4, 5));
    check_chances(*state, (sampling_rules){1, 1, .top_p = 0}, VALUES(2, 1, 3, 4, 5), VALUES(0, 0, 0, 0, 1));
}

static void the_penalty_lowers_logits_of_either_sign_once(void **state)
{
    check_chances(*state, (sampling_rules){2, 1, .top_p = 1}, VALUES(9, 0.5, 4, 1, 0.5),
                  VALUES(3, 0.25, 4, 1, 0.5));
}

/* The odds become 9 1 16 25 4, then 3 1 4 5 2, then 3 0 4 5 0, of which 9 twelfths are enough. */
static void penalty_temperature_top_k_and_top_p_apply_in_that_order(void **state)
{
    check_chances(*state, (sampling_rules){2, 2, 3, .top_p = 0.7}, VALUES(81, 1, 16, 25, 4),
                  VALUES(0, 0, 4, 5, 0));
}

static void a_draw_is_among_the_top_k_of_any_logits_and_follows_its_key_and_position(void **state)
{
    fixture *test = *state;
    int differences = 0;
    for (int32_t count = 1; count < 200; count++) {
        float *logits = random_floats(test, count, count);
        sampler self;
        assert_true(sampler_start(&self, &test->memory, (sampling_rules){1, 5, 1 + count / 3, 1, 7}, count));
        int32_t token = sampler_choose(&self, logits, count);
        int64_t likelier = 0;
        for (int32_t i = 0; i < count; i++)
            likelier += logits[i] > logits[token];
        assert_true(likelier < self.rules.top_k);
        assert_int_equal(sampler_choose(&self, logits, count), token);
        self.rules.key++;
        differences += sampler_choose(&self, logits, count) != token;
    }
    assert_true(differences > 150);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_temperature_takes_a_root_of_the_odds),
        TEST(no_temperature_takes_the_first_of_the_likeliest),
        TEST(top_k_keeps_ties_with_its_last_token),
        TEST(top_p_keeps_the_token_that_crosses_it),
        TEST(the_penalty_lowers_logits_of_either_sign_once),
        TEST(penalty_temperature_top_k_and_top_p_apply_in_that_order),
        TEST(a_draw_is_among_the_top_k_of_any_logits_and_follows_its_key_and_position),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
