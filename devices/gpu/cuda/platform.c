/* Loading CUDA, finding its devices and whether they can be used, and calling into the driver. */
#include "devices/gpu/cuda/cuda.h"

#include <stdio.h>

#define DRIVER_FILE "libcuda.so.1"

static const char *cause_of(const cuda_api *api, CUresult status)
{
    const char *cause = NULL;
    api->cuGetErrorString(status, &cause);
    return cause ? cause : "an unknown error";
}

static bool check_listing(error_state *problem, const cuda_api *api, const char *call, CUresult status)
{
    return status == CUDA_SUCCESS ||
           FAIL(problem, MR_DEVICE_ERROR, "the driver failed in %s (%s, error %d); check it with nvidia-smi",
                call, cause_of(api, status), status);
}
#define LISTING_CALL(problem, api, function, ...) \
    check_listing(problem, api, #function, (api)->function(__VA_ARGS__))

static bool read_identity(error_state *problem, cuda_device *self, device_description *description)
{
    const cuda_api *api = &self->api;
    char name[100] = "";
    size_t memory_bytes;
    int major, minor;
    if (!LISTING_CALL(problem, api, cuDriverGetVersion, &self->driver_version) ||
        !LISTING_CALL(problem, api, cuDeviceGetName, name, sizeof name - 1, self->id) ||
        !LISTING_CALL(problem, api, cuDeviceTotalMem, &memory_bytes, self->id) ||
        !LISTING_CALL(problem, api, cuDeviceGetAttribute, &major,
                      CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, self->id) ||
        !LISTING_CALL(problem, api, cuDeviceGetAttribute, &minor,
                      CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, self->id))
        return false;
    self->capability = 10 * major + minor;
    description->memory_bytes = memory_bytes;
    snprintf(description->text, sizeof description->text, "%s, compute capability %d.%d", name, major, minor);
    return true;
}

static bool refuse_driver(error_state *problem, int driver, int toolkit)
{
    return FAIL(
        problem, MR_DEVICE_ERROR,
        "the driver, for CUDA %d.%d, is older than the toolkit, CUDA %d.%d; update the driver, or use "
        "an older toolkit",
        driver / 1000, driver % 1000 / 10, toolkit / 1000, toolkit % 1000 / 10);
}

/* Machine code needs a driver of the toolkit's major version, and PTX one of its minor version too. */
static bool check_toolkit(error_state *problem, cuda_device *self)
{
    if (self->driver_version / 1000 < CUDA_VERSION / 1000)
        return refuse_driver(problem, self->driver_version, CUDA_VERSION);
    if (!nvrtc_load(problem, &self->compiler))
        return false;
    int version = self->compiler.version;
    int architecture = nvrtc_architecture(&self->compiler, self->capability);
    if (!architecture)
        return FAIL(
            problem, MR_DEVICE_ERROR,
            "NVRTC %d.%d compiles only for devices newer than compute capability %d.%d; build Millrace "
            "with an older CUDA toolkit",
            version / 1000, version % 1000 / 10, self->capability / 10, self->capability % 10);
    return architecture == self->capability || self->driver_version >= version ||
           refuse_driver(problem, self->driver_version, version);
}

static bool load_working_functions(error_state *problem, cuda_api *api)
{
    const library_symbol symbols[] = {CUDA_WORKING_FUNCTIONS(LIBRARY_SYMBOL)};
    return library_load(problem, MR_DEVICE_ERROR, DRIVER_FILE, "NVIDIA's driver lacks a function", symbols,
                        COUNT_OF(symbols));
}

/* A driver that cannot start cannot count its devices either, so the first stands for them all. */
static bool find_device(error_state *problem, cuda_device *self, int index)
{
    cuda_api *api = &self->api;
    const library_symbol symbols[] = {CUDA_LISTING_FUNCTIONS(LIBRARY_SYMBOL)};
    if (!library_load(&(error_state){0}, MR_DEVICE_ERROR, DRIVER_FILE, "CUDA", symbols, COUNT_OF(symbols)))
        return false;
    CUresult status = api->cuInit(0);
    if (!check_listing(problem, api, "cuInit", status))
        return status != CUDA_ERROR_NO_DEVICE && index == 0;
    return api->cuDeviceGet(&self->id, index) == CUDA_SUCCESS;
}

bool cuda_find(cuda_device *self, int index, device_description *description)
{
    *description = (device_description){"An NVIDIA GPU", .is_accelerator = true};
    error_state *problem = &description->problem;
    if (!find_device(problem, self, index))
        return false;
    if (!problem->code && read_identity(problem, self, description) && check_toolkit(problem, self))
        load_working_functions(problem, &self->api);
    return true;
}

bool cuda_check(cuda_device *self, const char *call, CUresult status)
{
    return status == CUDA_SUCCESS || gpu_fail(&self->gpu, call, cause_of(&self->api, status));
}

bool cuda_enter(cuda_device *self)
{
    return CUDA_CHECK(self, cuCtxPushCurrent, self->context);
}

bool cuda_leave(cuda_device *self, bool succeeded)
{
    return CUDA_CHECK(self, cuCtxPopCurrent, &(CUcontext){NULL}) && succeeded;
}
