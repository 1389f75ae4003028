/* Opens the first OpenCL device for a test, and afterwards has NVRTC compile the kernels that it ran. */
#ifndef TESTS_DEVICES_GPU_RIG_H
#define TESTS_DEVICES_GPU_RIG_H

#include "tests/support/support.h"

#include "devices/gpu/gpu.h"
#include "devices/loop.h"

/* Skips the test if there is no such device. */
void gpu_require(fixture *test);
device_loop *gpu_open(fixture *test);

void gpu_close(fixture *test, device_loop *loop);

/* Compiles one source of a launch_list for CUDA. False if NVRTC is absent; `error` tells the outcome. */
bool gpu_compile_for_cuda(error_state *error, const char *source);
void gpu_assert_kernels_suit_cuda(fixture *test, const device_loop *loop);

#endif
