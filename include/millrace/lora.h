/* To be filled in. */
#ifndef MILLRACE_LORA_H
#define MILLRACE_LORA_H

#include <millrace/estimator.h>

#endif
