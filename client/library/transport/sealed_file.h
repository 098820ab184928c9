/* Maps shared memory that the daemon has passed to us as a sealed file. */
#ifndef CLIENT_LIBRARY_TRANSPORT_SEALED_FILE_H
#define CLIENT_LIBRARY_TRANSPORT_SEALED_FILE_H

#include <stdint.h>

#include "base/error.h"

/* Maps the first `size` bytes, shared and writable. The caller still owns `fd`. */
int sealed_file_map(int fd, uint64_t size, void **base, struct error *error);

#endif
