/* Printing the result of training. `saved` is the path of the model that was written, or NULL. */
#ifndef CLI_TRAIN_REPORT_H
#define CLI_TRAIN_REPORT_H

#include <millrace/millrace.h>

void train_report_text(const mr_train_result *result, const char *saved);
void train_report_json(mr_context *mr, const mr_train_result *result, const char *saved);

#endif
