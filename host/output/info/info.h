/* What a recording holds, after a pipeline has run over it. It opens no other file. A pipeline that kept its
 * maps has those listed too. */
#pragma once

#include "host/analysis/pipeline.h"

#include <stdio.h>

void info_write_text(const struct pipeline *pipeline, FILE *out);
void info_write_json(const struct pipeline *pipeline, FILE *out);
