/* The settings that huggingface_hub takes from the environment. */
#ifndef FORMATS_HUB_DOWNLOAD_ENVIRONMENT_H
#define FORMATS_HUB_DOWNLOAD_ENVIRONMENT_H

#include "core/base/memory.h"

/* Those that return a string give NULL after an error. */
const char *environment_cache(arena *memory);
const char *environment_endpoint(arena *memory); /* with no slash at its end */
const char *environment_token(arena *memory);    /* empty if there is none */

bool environment_is_offline(void);

/* How long to wait for a file's description, and for more of its bytes. */
double environment_answer_seconds(void);
double environment_stall_seconds(void);

/* A file and a folder of trusted certificates, or NULL for the system's. */
const char *environment_certificate_file(void);
const char *environment_certificate_folder(void);

#endif
