/* Iterators for an estimator, above all for reading one input over several calls of training. */
#ifndef DATA_ITERATOR_PASSES_H
#define DATA_ITERATOR_PASSES_H

#include <millrace/iterator.h>

/* A hash of a dataset's sources, transforms and seeds, which its last batch transform does not change. */
uint64_t dataset_identity(const mr_dataset *dataset);

/* That, with the values of the first examples if callbacks make them, which a fingerprint cannot see. It is
 * for scores. Errors are left on the context. */
uint64_t dataset_content_identity(mr_dataset *dataset);

/* As mr_iterator_accepts. */
bool dataset_accepts_cursor(const mr_dataset *dataset, const void *saved, size_t size);

/* An iterator that takes nothing from a stream's callback before it is needed. A salt other than 0 gives it
 * other shuffles and random numbers. */
mr_iterator *iterator_for_training(const mr_iterator_new_options *options, uint64_t salt);

/* One epoch, in which an example whose label is missing or bad is as good as any. */
mr_iterator *iterator_for_prediction(mr_dataset *dataset);

/* Whether it reads a stream's callback. A new iterator could reach its place only by reading that again. */
bool iterator_may_be_live(const mr_iterator *self);
bool iterator_is_live(const mr_iterator *self); /* and the stream has said so */

/* Whether it holds a live stream's shuffle buffer, in an unfinished pass that no transform cuts short. */
bool iterator_outlasts_round(const mr_iterator *self);

/* Whether a dataset reads the same callback as the iterator, with the same user data. */
bool iterator_shares_stream(const mr_iterator *self, const mr_dataset *dataset);

/* Lets the iterator stand for a new one with these options, if that would call the same callbacks in the same
 * way. Returns whether it does. */
bool iterator_reuse(mr_iterator *self, const mr_iterator_new_options *options);

/* Makes it end with the pass over the dataset that its cursor is in or has just ended; or one pass later. */
void iterator_finish_pass(mr_iterator *self);
void iterator_add_pass(mr_iterator *self);

#endif
