#pragma once

/* A C++ or Rust name as its source spells it, without parameters; any other as it is. The caller frees it. */
char *demangle_name(const char *name);
