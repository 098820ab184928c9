/*
 * The library's own arithmetic runs in the default floating-point environment, as the daemon's
 * does. It must lie in a function that is not inlined, so that the compiler cannot move it across
 * the change.
 */
#ifndef CLIENT_LIBRARY_SUPPORT_FLOAT_ENVIRONMENT_H
#define CLIENT_LIBRARY_SUPPORT_FLOAT_ENVIRONMENT_H

#include <fenv.h>

/* Returns the caller's environment with its flags, to restore with fesetenv(). */
static inline fenv_t float_environment_reset(void)
{
    fenv_t callers;
    fegetenv(&callers);
    fesetenv(FE_DFL_ENV);
    return callers;
}

#endif
