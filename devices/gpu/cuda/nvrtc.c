/* Compiling a kernel with NVRTC, which needs no GPU. */
#include "devices/gpu/cuda/nvrtc.h"

#include "devices/gpu/gpu.h"

#include <cuda.h>
#include <stdio.h>

const char cuda_dialect[] = "typedef long long wide;\n"
                            "#define KERNEL extern \"C\" __global__ __launch_bounds__(GROUP_SIZE)\n"
                            "#define FUNCTION static __device__ __forceinline__\n"
                            "#define GLOBAL\n"
                            "#define LOCAL\n"
                            "#define SHARED __shared__ __align__(16)\n"
                            "#define GROUP ((index)blockIdx.x)\n"
                            "#define ITEM ((int)threadIdx.x)\n"
                            "#define BARRIER() __syncthreads()\n"
                            "#define AS_FLOAT __int_as_float\n"
                            "#define AS_BITS __float_as_uint\n";

static bool read_abilities(error_state *error, nvrtc_api *api)
{
    int major, minor, count;
    if (api->nvrtcVersion(&major, &minor) || api->nvrtcGetNumSupportedArchs(&count) ||
        count > (int)COUNT_OF(api->architectures) || api->nvrtcGetSupportedArchs(api->architectures))
        return FAIL(error, MR_DEVICE_ERROR,
                    "NVRTC does not tell which devices it compiles for; install the CUDA toolkit again");
    api->version = 1000 * major + 10 * minor;
    return true;
}

/* The library is named for the major version, except that CUDA 11 kept the name that 11.2 gave it. */
bool nvrtc_load(error_state *error, nvrtc_api *api)
{
    *api = (nvrtc_api){0};
    const library_symbol symbols[] = {NVRTC_FUNCTIONS(LIBRARY_SYMBOL)};
    char file[32];
    int major = CUDA_VERSION / 1000;
    snprintf(file, sizeof file, "libnvrtc.so.%d%s", major, major == 11 ? ".2" : "");
    return library_load(error, MR_DEVICE_ERROR, file, "CUDA devices need NVRTC, from the CUDA toolkit",
                        symbols, COUNT_OF(symbols)) &&
           read_abilities(error, api);
}

int nvrtc_architecture(const nvrtc_api *api, int capability)
{
    int highest = 0;
    for (size_t i = 0; i < COUNT_OF(api->architectures); i++)
        if (api->architectures[i] > highest && api->architectures[i] <= capability)
            highest = api->architectures[i];
    return highest;
}

static bool report(error_state *error, const nvrtc_api *api, nvrtcProgram code, nvrtcResult status)
{
    size_t size = 0;
    if (code)
        api->nvrtcGetProgramLogSize(code, &size);
    char *log = memory_allocate(error, size + 1, 1);
    if (log && size)
        api->nvrtcGetProgramLog(code, log);
    error_set(error, MR_DEVICE_ERROR, "NVRTC could not compile a kernel (%s): %s",
              api->nvrtcGetErrorString(status), log ? log : "");
    memory_free(log);
    return false;
}

bool nvrtc_compile(error_state *error, const nvrtc_api *api, int capability, const char *source,
                   kernel_binary *binary)
{
    int known = nvrtc_architecture(api, capability);
    bool gives_ptx = known != capability;
    char architecture[48];
    snprintf(architecture, sizeof architecture, "--gpu-architecture=%s_%d", gives_ptx ? "compute" : "sm",
             known);
    /* The CPU's arithmetic: no denormals, and no fused multiply-add unless the source asks for one. */
    const char *const options[] = {architecture, "--std=c++17", "--ftz=true", "--fmad=false", "--no-cache"};
    /* From 12.9 on, NVRTC would also keep each kernel in the driver's cache. Earlier ones do not know the
     * option. */
    int major = 0, minor = 0;
    api->nvrtcVersion(&major, &minor);
    int option_count = (int)COUNT_OF(options) - (100 * major + minor < 1209);
    *binary = (kernel_binary){0};
    nvrtcProgram code = NULL;
    nvrtcResult status = api->nvrtcCreateProgram(&code, source, "kernel.cu", 0, NULL, NULL);
    if (status == NVRTC_SUCCESS)
        status = api->nvrtcCompileProgram(code, option_count, options);
    if (status == NVRTC_SUCCESS)
        status = (gives_ptx ? api->nvrtcGetPTXSize : api->nvrtcGetCUBINSize)(code, &binary->size);
    if (status == NVRTC_SUCCESS)
        binary->bytes = memory_allocate(error, binary->size, 1);
    if (binary->bytes)
        status = (gives_ptx ? api->nvrtcGetPTX : api->nvrtcGetCUBIN)(code, (char *)binary->bytes);
    bool compiled = status == NVRTC_SUCCESS ? binary->bytes != NULL : report(error, api, code, status);
    if (code)
        api->nvrtcDestroyProgram(&code);
    return compiled;
}
