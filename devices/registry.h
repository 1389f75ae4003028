/* Finding a device by its name. */
#ifndef DEVICES_REGISTRY_H
#define DEVICES_REGISTRY_H

#include "devices/backend.h"

/* Opens "cpu", "cpu:0" and so on. A device that is missing is an error that lists those present. */
device *device_open(mr_context *mr, const char *name);

#endif
