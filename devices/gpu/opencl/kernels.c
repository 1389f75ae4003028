/* Building, loading and launching kernels with OpenCL. */
#include "devices/gpu/opencl/opencl.h"

enum {
    ROW_ITEMS = 32768 /* launches come in rows of this many: PoCL compiles again for a side of 2^16 */
};

_Static_assert(GROUP_SIZE == 128 && ROW_ITEMS == 32768, "the dialect spells these out");
static const char dialect[] = "#pragma OPENCL FP_CONTRACT OFF\n"
                              "typedef long wide;\n"
                              "#define KERNEL __kernel __attribute__((reqd_work_group_size(128, 1, 1)))\n"
                              "#define FUNCTION static inline\n"
                              "#define GLOBAL __global\n"
                              "#define RESTRICT restrict\n"
                              "#define ITEM ((index)get_global_id(1) * 32768 + (index)get_global_id(0))\n"
                              "#define AS_FLOAT as_float\n"
                              "#define AS_BITS as_uint\n";

static bool set_parameters(opencl_device *self, cl_kernel kernel, const kernel_call *call)
{
    const int64_t numbers[FIXED_PARAMETERS - 1] = {call->first_argument, call->items, call->turn};
    bool are_set = OPENCL_CALL(self, clSetKernelArg, kernel, 0, sizeof(cl_mem), &call->arguments);
    for (cl_uint i = 0; are_set && i < COUNT_OF(numbers); i++)
        are_set = OPENCL_CALL(self, clSetKernelArg, kernel, 1 + i, sizeof(cl_long), &numbers[i]);
    for (cl_uint i = 0; are_set && i < call->buffer_count; i++)
        are_set = OPENCL_CALL(self, clSetKernelArg, kernel, FIXED_PARAMETERS + i, sizeof(cl_mem),
                              &call->buffers[i]);
    return are_set;
}

static bool launch_kernel(gpu_device *gpu, gpu_kernel *given, const kernel_call *call)
{
    opencl_device *self = (opencl_device *)gpu;
    cl_kernel kernel = (cl_kernel)given;
    size_t last = call->items ? (size_t)call->items - 1 : 0;
    const size_t group[2] = {GROUP_SIZE, 1};
    const size_t grid[2] = {last < ROW_ITEMS ? (last / GROUP_SIZE + 1) * GROUP_SIZE : ROW_ITEMS,
                            last / ROW_ITEMS + 1};
    return set_parameters(self, kernel, call) && OPENCL_CALL(self, clEnqueueNDRangeKernel, self->queue,
                                                             kernel, 2, NULL, grid, group, 0, NULL, NULL);
}

static void unload(gpu_device *gpu, gpu_kernel *kernel)
{
    ((opencl_device *)gpu)->api.clReleaseKernel((cl_kernel)kernel);
}

/* The kernel keeps its program alive. */
static gpu_kernel *kernel_of(opencl_device *self, cl_program code, cl_int *status)
{
    *status = self->api.clBuildProgram(code, 1, &self->id, self->build_options, NULL, NULL);
    return *status == CL_SUCCESS ? (gpu_kernel *)self->api.clCreateKernel(code, KERNEL_NAME, status) : NULL;
}

static void report_build(opencl_device *self, cl_program code, cl_int status)
{
    size_t size = 0;
    self->api.clGetProgramBuildInfo(code, self->id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = memory_allocate(self->gpu.memory.error, size + 1, 1);
    if (log)
        self->api.clGetProgramBuildInfo(code, self->id, CL_PROGRAM_BUILD_LOG, size, log, NULL);
    if (log && *log)
        gpu_fail(&self->gpu, "clBuildProgram", log);
    else
        opencl_check(self, "clBuildProgram", status);
    memory_free(log);
}

/* Some drivers finish compiling at the first launch. One of no items gets that done, and into the binary. */
static bool finish_compiling(opencl_device *self, gpu_kernel *kernel, size_t buffer_count)
{
    return launch_kernel(&self->gpu, kernel, &(kernel_call){.buffer_count = buffer_count}) &&
           OPENCL_CALL(self, clFinish, self->queue);
}

static bool take_binary(opencl_device *self, cl_program code, kernel_binary *binary)
{
    if (!OPENCL_CALL(self, clGetProgramInfo, code, CL_PROGRAM_BINARY_SIZES, sizeof(size_t), &binary->size,
                     NULL))
        return false;
    binary->bytes = memory_allocate(self->gpu.memory.error, binary->size + 1, 1);
    return binary->bytes && OPENCL_CALL(self, clGetProgramInfo, code, CL_PROGRAM_BINARIES,
                                        sizeof binary->bytes, &binary->bytes, NULL);
}

static gpu_kernel *build(gpu_device *gpu, kernel_source source, kernel_binary *binary)
{
    opencl_device *self = (opencl_device *)gpu;
    cl_int status;
    cl_program code = self->api.clCreateProgramWithSource(self->context, 1, &source.text, NULL, &status);
    if (!opencl_check(self, "clCreateProgramWithSource", status))
        return NULL;
    signal_handlers saved;
    opencl_save_handlers(&saved);
    gpu_kernel *kernel = kernel_of(self, code, &status);
    if (!kernel) {
        report_build(self, code, status);
    } else if (!finish_compiling(self, kernel, source.buffer_count) ||
               (binary && !take_binary(self, code, binary))) {
        unload(gpu, kernel);
        kernel = NULL;
    }
    opencl_restore_handlers(&saved);
    self->api.clReleaseProgram(code);
    return kernel;
}

static gpu_kernel *load(gpu_device *gpu, kernel_binary binary)
{
    opencl_device *self = (opencl_device *)gpu;
    const unsigned char *bytes = binary.bytes;
    cl_int status;
    cl_program code =
        self->api.clCreateProgramWithBinary(self->context, 1, &self->id, &binary.size, &bytes, NULL, &status);
    if (status != CL_SUCCESS)
        return NULL;
    signal_handlers saved;
    opencl_save_handlers(&saved);
    gpu_kernel *kernel = kernel_of(self, code, &status);
    opencl_restore_handlers(&saved);
    self->api.clReleaseProgram(code);
    return kernel;
}

const gpu_driver opencl_driver = {
    .dialect = dialect,
    .build = build,
    .load = load,
    .unload = unload,
    .launch = launch_kernel,
    .load_blas = clblast_load,
    .multiply = clblast_multiply,
};
