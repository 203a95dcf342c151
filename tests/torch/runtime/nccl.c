/* The part of NCCL that DataParallel needs in one process. It sends nothing, so ranks use gloo. */
#include <stddef.h>

int ncclCommInitAll(void **communicators, int count, const int *devices)
{
    for (int i = 0; i < count; i++)
        communicators[i] = NULL;
    return 0;
}

int ncclGroupStart(void)
{
    return 0;
}

int ncclGroupEnd(void)
{
    return 0;
}

int ncclBcast(void *buffer, size_t count, int type, int root, void *communicator, void *stream)
{
    return 0;
}

int ncclReduce(const void *from, void *to, size_t count, int type, int operation, int root,
               void *communicator, void *stream)
{
    return 0;
}
