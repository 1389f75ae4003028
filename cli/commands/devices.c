/* millrace devices: lists the devices that are present. */
#include "commands/commands.h"
#include "json.h"

#include <inttypes.h>
#include <stdlib.h>

int command_devices(mr_context *mr, const flags *given)
{
    const mr_device_info *const *devices = mr_devices(mr);
    for (size_t i = 0; devices && devices[i]; i++) {
        const mr_device_info *device = devices[i];
        if (!given->json) {
            printf("%-9s %7.1f GiB  %s\n", device->name, (double)device->memory_bytes / (1 << 30),
                   device->description);
            continue;
        }
        printf("%s{\"name\": \"%s\", \"memory_bytes\": %" PRIu64 ", \"description\": ",
               i ? ", " : "{\"devices\": [", device->name, device->memory_bytes);
        print_json_string(device->description);
        printf("}%s", devices[i + 1] ? "" : "]}\n");
    }
    return EXIT_SUCCESS;
}
