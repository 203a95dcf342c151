/*
 * The guard's dlsym(). Most programs look the driver's functions up by handle, which skips
 * preloaded libraries, so the guard must intercept the lookup. This code runs in every process of a
 * job, even before a sanitizer has started. Until it sees a driver's symbol, it calls nothing that
 * a sanitizer might intercept.
 */
#include <dlfcn.h>
#include <stddef.h>

#include "guard/real_dlsym.h"
#include "guard/substitute.h"

/* The assembly below relies on this being returned in two registers. */
struct route {
    void *answer;
    dlsym_function *forward; /* if `answer` is NULL, dlsym() jumps here with the same arguments */
};

struct route route_dlsym(void *handle, const char *name, const void *caller);

/*
 * glibc identifies the caller by the return address, for RTLD_NEXT and for a plug-in's
 * RTLD_DEFAULT. Forwarding must therefore be a jump, which C cannot guarantee.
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

/* Fails and sets dlerror(), as the lookup would without the guard. */
static void *find_nothing(void *handle, const char *name)
{
    (void)handle;
    void *volatile found = real_dlsym()(RTLD_NEXT, name); /* volatile prevents a tail call */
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
 * AddressSanitizer's shared runtime refuses to start after a preloaded library, in case that
 * library replaces malloc(). The guard does not replace it, so this turns the check off.
 * ASAN_OPTIONS and a program's own defaults still take precedence.
 */
__attribute__((visibility("default"))) const char *__asan_default_options(void);

const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
