/* TFRecord files of tf.train.Example as a source, for mr_dataset_open. */
#ifndef DATA_RECORDS_RECORDS_H
#define DATA_RECORDS_RECORDS_H

#include "data/records/choice.h"

mr_dataset *records_source(const records_request *request);

#endif
