#pragma once

/* Removes @path and what is below it, as far as it can. It follows no link and enters no mount. */
void remove_tree(const char *path);
