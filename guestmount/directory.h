#include "host/base/directory_source.h"
