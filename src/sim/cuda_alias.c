/*
 * This is libcuda.so, for clients that open that name. It is empty and only depends on
 * libcuda.so.1. A wheel cannot hold a symbolic link, and a copy would load a second driver into the
 * process.
 */
typedef int empty_translation_unit;
