/*
 * The guard's dlsym(). A lookup by handle skips preloaded libraries, so this is how most programs
 * are caught. It runs in every process of a job, even before a sanitizer has started, so until it
 * sees a driver's name it calls nothing that one might intercept.
 */
#include <dlfcn.h>
#include <stddef.h>

#include "guard/real_dlsym.h"
#include "guard/substitute.h"

/* Small enough to come back in two registers. */
struct route {
    void *answer;
    dlsym_function *forward; /* where to jump, with the caller's arguments, if there is no answer */
};

struct route route_dlsym(void *handle, const char *name, const void *caller);

/*
 * glibc tells who is asking, for RTLD_NEXT and for a plug-in's RTLD_DEFAULT, by the return address.
 * Forwarding must therefore be a jump, which C cannot promise.
 */
#if defined(__x86_64__)
#define DLSYM_BODY                                                                                 \
    "endbr64\n"                                                                                    \
    "mov (%rsp), %rdx\n"                                                                           \
    "sub $24, %rsp\n .cfi_adjust_cfa_offset 24\n"                                                  \
    "mov %rdi, (%rsp)\n mov %rsi, 8(%rsp)\n"                                                       \
    "call route_dlsym\n"                                                                           \
    "mov (%rsp), %rdi\n mov 8(%rsp), %rsi\n"                                                       \
    "add $24, %rsp\n .cfi_adjust_cfa_offset -24\n"                                                 \
    "test %rax, %rax\n jnz 1f\n"                                                                   \
    "jmp *%rdx\n"                                                                                  \
    "1: ret\n"
#elif defined(__aarch64__)
#define DLSYM_BODY                                                                                 \
    "hint 34\n" /* bti c */                                                                        \
    "stp x29, x30, [sp, -32]!\n .cfi_def_cfa_offset 32\n .cfi_offset 30, -24\n"                    \
    "stp x0, x1, [sp, 16]\n"                                                                       \
    "mov x2, x30\n"                                                                                \
    "bl route_dlsym\n"                                                                             \
    "mov x17, x0\n mov x16, x1\n"                                                                  \
    "ldp x0, x1, [sp, 16]\n"                                                                       \
    "ldp x29, x30, [sp], 32\n .cfi_def_cfa_offset 0\n .cfi_restore 30\n"                           \
    "cbnz x17, 1f\n"                                                                               \
    "br x16\n"                                                                                     \
    "1: mov x0, x17\n ret\n"
#else
#error "the guard runs on x86-64 and aarch64"
#endif

__asm__(".pushsection .text\n .p2align 4\n .globl dlsym\n .type dlsym, %function\n"
        "dlsym: .cfi_startproc\n" DLSYM_BODY ".cfi_endproc\n .size dlsym, . - dlsym\n .popsection");

static bool may_be_driver_symbol(const char *name)
{
    if (name[0] == 'c')
        return name[1] == 'u' && name[2] >= 'A' && name[2] <= 'Z';
    return name[0] == 'n' && name[1] == 'v' && name[2] == 'm' && name[3] == 'l';
}

/* Fails, and sets dlerror(), as the lookup would have with no guard in the way. */
static void *find_nothing(void *handle, const char *name)
{
    (void)handle;
    void *volatile found = real_dlsym()(RTLD_NEXT, name); /* volatile: this must not be a jump */
    return found;
}

__attribute__((used)) struct route route_dlsym(void *handle, const char *name, const void *caller)
{
    bool hide = false;
    void *wrapper = NULL;
    if (handle != RTLD_NEXT && may_be_driver_symbol(name))
        wrapper = substitute(handle, name, caller, &hide);
    return (struct route){wrapper, hide ? find_nothing : real_dlsym()};
}

/*
 * AddressSanitizer's shared runtime refuses to start behind a preloaded library, lest that replace
 * malloc(). The guard does not. ASAN_OPTIONS, and a program's own defaults, still come first.
 */
__attribute__((visibility("default"))) const char *__asan_default_options(void);

const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
