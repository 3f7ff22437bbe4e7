#pragma once

#include "host/analysis/annotation.h"

/* Gives each row its source line, and adds the rows up by line. */
void annotation_add_lines(struct annotation *annotation, struct source_files *sources);
