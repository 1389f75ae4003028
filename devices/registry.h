/* Finding a device by its name. */
#ifndef DEVICES_REGISTRY_H
#define DEVICES_REGISTRY_H

#include "devices/backend.h"

/* Opens "cpu", "opencl:1" and so on. A device that is missing is an error that lists those present. */
device *device_open(mr_context *mr, const char *name);

typedef struct chosen_device {
    const char *name;
    int cpu_part; /* the N of "cpu:N"; -1 for any other device */
} chosen_device;

typedef struct chosen_devices {
    LIST(chosen_device) list;
    int cpu_parts;
} chosen_devices;

/* Reads one name, "auto:N", or names with commas between. A list may divide the CPU into cpu:0, cpu:1 and so
 * on; whether its other devices exist shows when they are opened. */
bool devices_parse(mr_context *mr, arena *memory, const char *names, chosen_devices *chosen);

#endif
