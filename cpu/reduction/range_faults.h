/*
 * A total that is infinite, NaN or zero may have left the range of float64, or may only have such
 * elements, which is far more common. The processor's exception flags tell which, at no cost to
 * the loops. They stay raised, so a fault in any tile or unused lane casts doubt on later ones too.
 */
#ifndef CPU_REDUCTION_RANGE_FAULTS_H
#define CPU_REDUCTION_RANGE_FAULTS_H

#include <fenv.h>

#define RANGE_FAULTS (FE_OVERFLOW | FE_UNDERFLOW)

static inline void range_faults_forget(void)
{
    if (fetestexcept(RANGE_FAULTS))
        feclearexcept(RANGE_FAULTS);
}

/*
 * Those that this thread may have had since. An emulator that keeps no flags, as Valgrind does not,
 * fails to report even this inexact sum.
 */
static inline int range_faults_recall(void)
{
    volatile double inexact = 0x1p60;
    inexact += 1;
    int raised = fetestexcept(RANGE_FAULTS | FE_INEXACT);
    return raised & FE_INEXACT ? raised & RANGE_FAULTS : RANGE_FAULTS;
}

#endif
