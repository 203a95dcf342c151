/*
 * libcuda.so, for clients that open that name. It is empty, and only depends on libcuda.so.1: a
 * wheel cannot hold a symbolic link, and a copy would be a second driver in the same process.
 */
typedef int empty_translation_unit;
