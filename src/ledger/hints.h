/*
 * The driver's system calls leave the CPU's caches cold, so fetching instructions is most of the
 * guard's cost. These attributes keep the usual allocation path in one contiguous run of code.
 */
#pragma once

/*
 * FLATTEN inlines everything that a function calls, except functions marked COLD. It also aligns
 * the function to a page. Without that, moving unrelated code changes the cost by about a tenth.
 */
#define FLATTEN __attribute__((flatten, aligned(4096)))
#define COLD __attribute__((cold, noinline))
