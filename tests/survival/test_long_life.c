/* A process that makes and frees estimators for as long as it lives does not grow. */
#include "tests/estimator/jobs.h"
#include "tests/survival/faults.h"

#include <malloc.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    ESTIMATORS = 1000,
    WARM_UP = 100,  /* in which HDF5 and malloc fill their own caches */
    LEAST_LEAK = 32 /* bytes: malloc's smallest block */
};

static mr_dataset *points(mr_context *mr, const mr_input_request *request)
{
    (void)request;
    return line_data(mr, line_y, 4);
}

static void use_an_estimator(mr_context *mr, mr_model *kept, const char *model_dir, int round)
{
    mr_scope *scope = mr_scope_begin(mr);
    mr_estimator *estimator =
        mr_estimator_new(round % 2 ? kept : line_model(mr, 0.01), .model_dir = round % 10 ? NULL : model_dir);
    mr_train_and_evaluate(estimator, points, .steps = 2, .hooks = MR_HOOKS(mr_keep_best(mr)));
    assert_non_null(mr_predictions_next(mr_predict(estimator, points)));
    assert_ok(mr);
    mr_scope_end(scope);
}

/* It sees what the libraries hold too. A sanitizer replaces malloc, and then only resources are counted. */
static int64_t heap_bytes(void)
{
    struct mallinfo2 heap = mallinfo2();
    return (int64_t)(heap.uordblks + heap.hblkhd);
}

static void a_thousand_estimators_leave_nothing_behind(void **state)
{
    const char *model_dir = scratch_path(*state, "run");
    mr_context *mr = mr_context_new(.threads = 2, .log_level = MR_LOG_ERROR);
    mr_model *kept = line_model(mr, 0.01);
    for (int round = 0; round < WARM_UP; round++)
        use_an_estimator(mr, kept, model_dir, round);
    int64_t resources = resources_in_use();
    int64_t bytes = heap_bytes();
    for (int round = 0; round < ESTIMATORS; round++)
        use_an_estimator(mr, kept, model_dir, round);
    assert_int_equal(resources_in_use(), resources);
    if (heap_bytes() - bytes >= ESTIMATORS * LEAST_LEAK)
        fail_msg("the heap grew from %lld to %lld bytes", (long long)bytes, (long long)heap_bytes());
    assert_int_equal(mr_context_finish(mr), 0);
}

int main(int argc, char **argv)
{
    /* Blocks in malloc's thread caches count as used, and only a new process can turn those off. */
    if (argc == 1 && setenv("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0", 1) == 0)
        execl(argv[0], argv[0], "again", (char *)NULL);
    const struct CMUnitTest tests[] = {TEST(a_thousand_estimators_leave_nothing_behind)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
