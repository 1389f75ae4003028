/* Loading OpenCL, finding its devices, and putting its failures into words. */
#include "devices/gpu/opencl/opencl.h"

#include "core/base/integers.h"

#include <pthread.h>
#include <stdio.h>

enum {
    MOST_PLATFORMS = 16,
    MOST_DEVICES = 64,           /* of one platform */
    MOST_PARAMETER_BYTES = 1024, /* that every device allows */
};

static pthread_mutex_t handlers_lock = PTHREAD_MUTEX_INITIALIZER;

void opencl_save_handlers(signal_handlers *saved)
{
    pthread_mutex_lock(&handlers_lock);
    for (int number = 1; number < (int)COUNT_OF(saved->actions); number++)
        sigaction(number, NULL, &saved->actions[number]);
}

void opencl_restore_handlers(const signal_handlers *saved)
{
    for (int number = 1; number < (int)COUNT_OF(saved->actions); number++) {
        struct sigaction now;
        if (sigaction(number, NULL, &now) == 0 && now.sa_handler != saved->actions[number].sa_handler)
            sigaction(number, &saved->actions[number], NULL);
    }
    pthread_mutex_unlock(&handlers_lock);
}

static bool search_platforms(cl_uint index, const opencl_api *api, cl_platform_id *platform, cl_device_id *id)
{
    cl_platform_id platforms[MOST_PLATFORMS];
    cl_uint platform_count = 0;
    if (api->clGetPlatformIDs(MOST_PLATFORMS, platforms, &platform_count) != CL_SUCCESS)
        return false;
    for (cl_uint i = 0; i < platform_count && i < MOST_PLATFORMS; i++) {
        cl_device_id devices[MOST_DEVICES];
        cl_uint count = 0;
        if (api->clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, MOST_DEVICES, devices, &count) !=
            CL_SUCCESS)
            continue;
        count = count < MOST_DEVICES ? count : MOST_DEVICES;
        if (index < count) {
            *platform = platforms[i];
            *id = devices[index];
            return true;
        }
        index -= count;
    }
    return false;
}

bool opencl_find(int index, opencl_api *api, cl_platform_id *platform, cl_device_id *id)
{
    const library_symbol symbols[] = {OPENCL_FUNCTIONS(LIBRARY_SYMBOL)};
    error_state ignored = {0}; /* without the library, there are no devices */
    signal_handlers saved;
    opencl_save_handlers(&saved);
    bool found =
        library_load(&ignored, MR_DEVICE_ERROR, "libOpenCL.so.1", "OpenCL", symbols, COUNT_OF(symbols)) &&
        search_platforms((cl_uint)index, api, platform, id);
    opencl_restore_handlers(&saved);
    return found;
}

gpu_target opencl_target(const opencl_api *api, cl_device_id id)
{
    size_t group = 0;
    size_t sides[16] = {0};
    cl_ulong local_bytes = 0;
    api->clGetDeviceInfo(id, CL_DEVICE_MAX_WORK_GROUP_SIZE, sizeof group, &group, NULL);
    api->clGetDeviceInfo(id, CL_DEVICE_MAX_WORK_ITEM_SIZES, sizeof sides, sides, NULL);
    api->clGetDeviceInfo(id, CL_DEVICE_LOCAL_MEM_SIZE, sizeof local_bytes, &local_bytes, NULL);
    /* A driver may refuse a larger group for a kernel that needs many registers. */
    int64_t largest_group = smaller(smaller((int64_t)group, (int64_t)sides[0]), USUAL_GROUP_SIZE);
    return gpu_target_of((int)largest_group, (int)smaller((int64_t)local_bytes, MOST_LOCAL_BYTES),
                         MOST_PARAMETER_BYTES);
}

static void check_limits(error_state *problem, gpu_target target)
{
    if (target.group_size < LEAST_GROUP_SIZE || target.local_bytes < LEAST_LOCAL_BYTES)
        error_set(problem, MR_DEVICE_ERROR,
                  "its work groups have at most %d items and %d bytes of local memory, and the kernels need "
                  "%d and %d",
                  target.largest_group, target.local_bytes, LEAST_GROUP_SIZE, LEAST_LOCAL_BYTES);
}

bool opencl_describe(int index, device_description *description)
{
    opencl_api api;
    cl_platform_id platform;
    cl_device_id id;
    if (!opencl_find(index, &api, &platform, &id))
        return false;
    char name[256] = "";
    char platform_name[256] = "";
    char version[256] = "";
    cl_device_type type = 0;
    cl_ulong memory_bytes = 0;
    api.clGetDeviceInfo(id, CL_DEVICE_NAME, sizeof name - 1, name, NULL);
    api.clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof platform_name - 1, platform_name, NULL);
    api.clGetDeviceInfo(id, CL_DRIVER_VERSION, sizeof version - 1, version, NULL);
    api.clGetDeviceInfo(id, CL_DEVICE_TYPE, sizeof type, &type, NULL);
    api.clGetDeviceInfo(id, CL_DEVICE_GLOBAL_MEM_SIZE, sizeof memory_bytes, &memory_bytes, NULL);
    description->memory_bytes = memory_bytes;
    description->is_accelerator = !(type & CL_DEVICE_TYPE_CPU);
    snprintf(description->text, sizeof description->text, "%s, %s %s%s", name, platform_name, version,
             description->is_accelerator ? "" : ", on the CPU");
    check_limits(&description->problem, opencl_target(&api, id));
    return true;
}

bool opencl_check(opencl_device *self, const char *call, cl_int status)
{
    static const char *const causes[] = {
        [-CL_DEVICE_NOT_AVAILABLE] = ": the device is not available",
        [-CL_COMPILER_NOT_AVAILABLE] = ": the device has no compiler",
        [-CL_MEM_OBJECT_ALLOCATION_FAILURE] = ": the device's memory ran out",
        [-CL_OUT_OF_RESOURCES] = ": the device's resources ran out",
        [-CL_OUT_OF_HOST_MEMORY] = ": the host's memory ran out",
        [-CL_BUILD_PROGRAM_FAILURE] = ": a kernel did not compile",
        [-CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST] = ": earlier work failed",
    };
    if (status == CL_SUCCESS)
        return true;
    bool is_known = status < 0 && status > -(cl_int)COUNT_OF(causes) && causes[-status];
    char cause[100];
    snprintf(cause, sizeof cause, "OpenCL error %d%s", status, is_known ? causes[-status] : "");
    return gpu_fail(&self->gpu, call, cause);
}
