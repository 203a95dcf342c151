/*
 * A launch is counted without asking which GPU it is for, because an elastic lease has one GPU and
 * the question would cost more than the count. Counting first lets the real call be a jump.
 */
#include "guard/launches.h"

#include "guard/gpu.h"

static struct ledger_handle *handles[MAX_LEASES];
static _Atomic int handle_count;

void launches_count_in(struct ledger_handle *handle)
{
    for (int i = 0; i < handle_count; i++)
        if (handles[i]->ledger == handle->ledger)
            return;
    handles[handle_count] = handle;
    handle_count++;
}

void launches_forget(void)
{
    handle_count = 0;
}

void launches_count(void)
{
    for (int i = 0, count = handle_count; i < count; i++)
        ledger_handle_count_launch(handles[i]);
}

CUresult cuLaunchKernel(CUfunction function, unsigned int grid_x, unsigned int grid_y,
                        unsigned int grid_z, unsigned int block_x, unsigned int block_y,
                        unsigned int block_z, unsigned int shared_size, CUstream stream,
                        void **params, void **extra)
{
    launches_count();
    return REAL(cuLaunchKernel)(function, grid_x, grid_y, grid_z, block_x, block_y, block_z,
                                shared_size, stream, params, extra);
}

CUresult cuLaunchKernel_ptsz(CUfunction function, unsigned int grid_x, unsigned int grid_y,
                             unsigned int grid_z, unsigned int block_x, unsigned int block_y,
                             unsigned int block_z, unsigned int shared_size, CUstream stream,
                             void **params, void **extra)
{
    launches_count();
    return REAL(cuLaunchKernel_ptsz)(function, grid_x, grid_y, grid_z, block_x, block_y, block_z,
                                     shared_size, stream, params, extra);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **params,
                          void **extra)
{
    launches_count();
    return REAL(cuLaunchKernelEx)(config, function, params, extra);
}

CUresult cuLaunchKernelEx_ptsz(const CUlaunchConfig *config, CUfunction function, void **params,
                               void **extra)
{
    launches_count();
    return REAL(cuLaunchKernelEx_ptsz)(config, function, params, extra);
}

CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned int grid_x, unsigned int grid_y,
                                   unsigned int grid_z, unsigned int block_x, unsigned int block_y,
                                   unsigned int block_z, unsigned int shared_size, CUstream stream,
                                   void **params)
{
    launches_count();
    return REAL(cuLaunchCooperativeKernel)(function, grid_x, grid_y, grid_z, block_x, block_y,
                                           block_z, shared_size, stream, params);
}

CUresult cuLaunchCooperativeKernel_ptsz(CUfunction function, unsigned int grid_x,
                                        unsigned int grid_y, unsigned int grid_z,
                                        unsigned int block_x, unsigned int block_y,
                                        unsigned int block_z, unsigned int shared_size,
                                        CUstream stream, void **params)
{
    launches_count();
    return REAL(cuLaunchCooperativeKernel_ptsz)(function, grid_x, grid_y, grid_z, block_x, block_y,
                                                block_z, shared_size, stream, params);
}
