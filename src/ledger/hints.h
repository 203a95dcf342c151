/*
 * The driver's system calls leave the processor's caches cold, so an allocation costs the guard
 * what its code takes to fetch. These make the usual path one straight run of it.
 */
#pragma once

/* Takes in all that it calls, but for what is RARE. */
#define FLATTEN __attribute__((flatten))
#define COLD __attribute__((cold, noinline))
