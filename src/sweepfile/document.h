/* Parses YAML into nodes, within limits that bound the time and memory of whatever reads them. */
#pragma once

#include "sweep/input.h"
#include "sweepfile/node.h"

#define DOCUMENT_MAX_BYTES MIB

/* These count each alias as a copy of what it names. */
enum { DOCUMENT_MAX_DEPTH = 32, DOCUMENT_MAX_NODES = 100000 };
#define DOCUMENT_MAX_TEXT (4 * MIB)

/* The document borrows the input's name. Call document_free() whatever the result. */
int document_parse(struct document *document, const struct input *input, struct error *err);
void document_free(struct document *document);
