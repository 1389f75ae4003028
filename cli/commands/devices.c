/* millrace devices: lists the devices that are present. */
#include "commands/commands.h"
#include "json.h"

#include <stdlib.h>

int command_devices(mr_context *mr, const flags *given)
{
    json_t *list = json_array();
    for (const mr_device_info *const *each = mr_devices(mr); each && *each; each++) {
        const mr_device_info *device = *each;
        list = json_with_item(list, json_pack("{ss sI so}", "name", device->name, "memory_bytes",
                                              (json_int_t)device->memory_bytes, "description",
                                              json_of_name(device->description)));
        if (!given->json)
            printf("%-9s %7.1f GiB  %s\n", device->name, (double)device->memory_bytes / (1 << 30),
                   device->description);
    }
    if (given->json && !mr_error_code(mr))
        print_json(mr, json_pack("{sO}", "devices", list));
    json_decref(list);
    return EXIT_SUCCESS;
}
