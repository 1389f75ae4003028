/* A service that answers on two threads while it retrains on another, and swaps in each new model.
 * Every thread has a context of its own, and the saved model is all that they share. */
#include "spiral.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

enum {
    ROUNDS = 3
};
static atomic_int published, failures; /* `published` is the last round that has been trained */

static void *serve(void *saved)
{
    mr_context *mr = mr_context_new(.threads = 1);
    for (int serving = 0; serving < ROUNDS && !mr_error_code(mr);) {
        serving = published;
        mr_scope *scope = mr_scope_begin(mr); /* ending it frees the old model */
        mr_estimator *estimator = mr_estimator_new(mr_model_load(mr, saved));
        mr_estimator_compile(estimator, MR_PREDICT, .batch_size = 1);
        const mr_array request = {.shape = MR_SHAPE(1, 2), .data = (const float[]){0.5F, 0.1F}};
        const mr_array *answer;
        do
            answer = mr_predict_arrays(estimator, &request, 1);
        while (answer && serving == published && serving < ROUNDS);
        if (answer)
            printf("round %d answered %.3f\n", serving, *(const float *)answer->data);
        mr_scope_end(scope);
    }
    failures += mr_context_finish(mr);
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return fputs("usage: serve MODEL_DIR SERVED.keras\n", stderr), 2;
    mr_context *mr = mr_context_new(.threads = 1); /* the retraining's budget */
    mr_model *model = spiral_model(mr);
    mr_estimator *estimator = mr_estimator_new(model, .model_dir = argv[1]);
    pthread_t servers[2];
    int started = 0;
    for (int round = 1; round <= ROUNDS; round++) {
        /* A real service has new data each time. After a restart, the rounds that are past return at once. */
        const mr_train_result *result = mr_train(estimator, spiral, .epochs = 3, .round = round);
        if (result && result->round == round)
            mr_model_save(model, argv[2]);
        published = round;
        while (started < 2 && pthread_create(&servers[started], NULL, serve, argv[2]) == 0)
            started++;
    }
    while (started > 0)
        pthread_join(servers[--started], NULL);
    return mr_context_finish(mr) || failures;
}
