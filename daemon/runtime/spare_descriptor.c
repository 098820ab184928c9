#include "daemon/runtime/spare_descriptor.h"

#include <sys/eventfd.h>
#include <unistd.h>

static int spares[SPARE_END] = {-1, -1};

void spare_descriptors_keep(void)
{
    for (int *spare = spares; spare < spares + SPARE_END; spare++)
        if (*spare < 0)
            *spare = eventfd(0, EFD_CLOEXEC);
}

bool spare_descriptor_give_up(enum spare_purpose purpose)
{
    if (spares[purpose] < 0)
        return false;
    close(spares[purpose]);
    spares[purpose] = -1;
    return true;
}
