/* Writes text so that another program's parser reads it back as one value. */
#pragma once

#include "base/buffer.h"

/* Adds the right side of a Hydra override. Numbers, words and lists of them keep their types. */
void quote_for_hydra(struct buffer *out, const char *value);

/*
 * Adds text to a partly written /bin/sh command, inside whatever quotes are open there. Unlike
 * text_add_quoted(), it uses no syntax that dash lacks.
 */
void quote_for_sh(struct buffer *command, const char *text);
