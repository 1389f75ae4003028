/* The memory plan keeps live buffers apart, and uses freed places again. */
#include "tests/support/support.h"

#include "core/base/random.h"
#include "core/program/plan.h"

enum {
    COUNT = 120
};

/* Some buffers take over from one that ends where they start. */
static void draw_buffers(random_stream *random, buffer *buffers)
{
    bool replaced[COUNT] = {0};
    int64_t now = 0;
    for (int64_t i = 0; i < COUNT; i++) {
        now += (int64_t)random_below(random, 3);
        int64_t life = (int64_t)random_below(random, random_below(random, 4) ? 4 : 60);
        buffers[i] = (buffer){1 + (int64_t)random_below(random, 50), now, now + life, NO_BUFFER, -1};
        int64_t old = i - 1 - (int64_t)random_below(random, 3);
        if (old >= 0 && !replaced[old] && buffers[old].first < now && buffers[old].last == now) {
            replaced[old] = true;
            buffers[i].replaces = old;
            buffers[i].size = buffers[old].size;
        }
    }
}

static int64_t most_alive(const buffer *buffers)
{
    int64_t most = 0;
    for (size_t i = 0; i < COUNT; i++) {
        int64_t alive = 0;
        for (size_t j = 0; j <= i; j++)
            alive += buffers[j].last >= buffers[i].first ? buffers[j].size : 0;
        most = alive > most ? alive : most;
    }
    return most;
}

static void live_buffers_never_overlap(void **state)
{
    fixture *test = *state;
    for (uint64_t seed = 0; seed < 300; seed++) {
        buffer buffers[COUNT];
        draw_buffers(&(random_stream){.key = seed}, buffers);
        int64_t size = plan_memory(&test->error, buffers, COUNT);
        assert_in_range(size, 1, 2 * most_alive(buffers));
        for (const buffer *later = buffers; later < buffers + COUNT; later++) {
            assert_in_range(later->offset, 0, size - later->size);
            for (const buffer *earlier = buffers; earlier < later; earlier++) {
                if (later->replaces == earlier - buffers)
                    assert_int_equal(later->offset, earlier->offset);
                else if (earlier->last >= later->first)
                    assert_true(earlier->offset + earlier->size <= later->offset ||
                                later->offset + later->size <= earlier->offset);
            }
        }
    }
}

static void a_chain_takes_two_places_or_one_in_place(void **state)
{
    fixture *test = *state;
    for (int in_place = 0; in_place < 2; in_place++) {
        buffer buffers[COUNT];
        for (int64_t i = 0; i < COUNT; i++)
            buffers[i] = (buffer){64, i, i + 1, in_place && i ? i - 1 : NO_BUFFER, -1};
        assert_int_equal(plan_memory(&test->error, buffers, COUNT), in_place ? 64 : 128);
    }
}

static void freed_neighbours_join_to_hold_a_larger_buffer(void **state)
{
    fixture *test = *state;
    buffer buffers[] = {
        {10, 0, 1, NO_BUFFER, -1}, {10, 0, 2, NO_BUFFER, -1}, {10, 0, 1, NO_BUFFER, -1},
        {5, 0, 3, NO_BUFFER, -1},  {30, 3, 3, NO_BUFFER, -1},
    };
    assert_int_equal(plan_memory(&test->error, buffers, COUNT_OF(buffers)), 35);
    assert_int_equal(plan_memory(&test->error, buffers, 0), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(live_buffers_never_overlap),
        TEST(a_chain_takes_two_places_or_one_in_place),
        TEST(freed_neighbours_join_to_hold_a_larger_buffer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
