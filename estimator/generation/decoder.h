/* A decoder: runs a language model over one growing text, and keeps its keys and values on the device.
 *
 * It has a program for each of a few numbers of steps and a few sizes of the caches. Only those of one step
 * give logits, so the last token of a prompt runs by itself and the others never reach the model's head. */
#ifndef ESTIMATOR_GENERATION_DECODER_H
#define ESTIMATOR_GENERATION_DECODER_H

#include "estimator/steps/runner.h"

typedef struct decoder decoder;

/* A handle, which must not outlive the runner. */
decoder *decoder_new(step_runner *runner);

/* How many tokens the model scores; 0 on failure. It compiles what a text of this length will need. The
 * runner must be prepared to predict, here and below. */
int32_t decoder_vocabulary(decoder *self, int64_t length);

/* Adds some of these tokens to the text: as many of the first as one run takes. Returns how many, or 0 on
 * failure. Once it has taken the last, `logits` are those of the token that follows. */
size_t decoder_read(decoder *self, const int32_t *tokens, size_t count, float *logits);

/* Empties the text, and frees its caches. The programs stay. */
void decoder_forget(decoder *self);

#endif
