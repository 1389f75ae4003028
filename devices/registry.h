/* Finding a device by its name. */
#ifndef DEVICES_REGISTRY_H
#define DEVICES_REGISTRY_H

#include "devices/backend.h"

/* Opens "cpu", "opencl:1", "auto" and so on. A device that is missing is an error that lists
 * those present. */
device *device_open(mr_context *mr, const char *name);

/* Picks `count` devices of one kind, accelerators first and then by memory, and logs the choice. Returns
 * their names, or NULL if no kind has that many. */
const char *const *devices_choose(mr_context *mr, arena *memory, int count);

#endif
