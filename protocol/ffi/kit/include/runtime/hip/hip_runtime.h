/* warpcall's stand-in has no device code, so this is all there is. */
#include "hip_runtime_api.h"
