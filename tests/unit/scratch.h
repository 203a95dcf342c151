/* A folder for one test, as cmocka's set-up and tear-down, with its path as the state. */
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include "unit.h"

#include "base/alloc.h"
#include "base/files.h"

static inline int scratch_create(void **state)
{
    *state = xstrdup("/tmp/berth-unit-XXXXXX");
    return mkdtemp(*state) ? 0 : -1;
}

static inline int scratch_remove(void **state)
{
    int result = remove_tree(*state, NULL);
    free(*state);
    return result;
}

#define scratch_test(test) cmocka_unit_test_setup_teardown(test, scratch_create, scratch_remove)

static inline void scratch_write(void **state, const char *name, const char *text)
{
    char *path = xasprintf("%s/%s", (char *)*state, name);
    int fd = create_file(path, O_TRUNC, NULL);
    assert_int_equal(write_all(fd, text, strlen(text)), 0);
    close(fd);
    free(path);
}
