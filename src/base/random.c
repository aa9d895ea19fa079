#include "base/random.h"

#include <errno.h>
#include <sys/random.h>

void random_secure(void *to, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = getrandom((char *)to + done, size - done, 0);
        ASSERT(got > 0 || errno == EINTR);
        done += (size_t)MAX(got, 0);
    }
}
