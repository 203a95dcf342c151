#pragma once

/* The C library's dlsym(). */
typedef void *dlsym_function(void *handle, const char *name);
dlsym_function *real_dlsym(void);
