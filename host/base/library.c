#include "host/base/library.h"

struct error *library_load(const char *file, const char *package, void **ret)
{
	*ret = dlopen(file, RTLD_LAZY | RTLD_NODELETE);
	return *ret ? NULL : error_new("%s. Install the package %s", dlerror(), package);
}
