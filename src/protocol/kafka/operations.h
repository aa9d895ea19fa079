/* What a client may do, for the answers that have a bit for each of Kafka's operations. There are
 * no access rules, so that is everything that the kind of resource has. */
#pragma once

#include <stdint.h>

enum operation_bit {
    MAY_READ = 1 << 3,
    MAY_WRITE = 1 << 4,
    MAY_CREATE = 1 << 5,
    MAY_DELETE = 1 << 6,
    MAY_ALTER = 1 << 7,
    MAY_DESCRIBE = 1 << 8,
    MAY_ACT_AS_BROKER = 1 << 9,
    MAY_DESCRIBE_CONFIGS = 1 << 10,
    MAY_ALTER_CONFIGS = 1 << 11,
    MAY_WRITE_IDEMPOTENTLY = 1 << 12,
};

#define OPERATIONS_NOT_GIVEN INT32_MIN
#define OPERATIONS_OF_BOTH \
    (MAY_CREATE | MAY_ALTER | MAY_DESCRIBE | MAY_DESCRIBE_CONFIGS | MAY_ALTER_CONFIGS)
#define OPERATIONS_OF_TOPIC (OPERATIONS_OF_BOTH | MAY_READ | MAY_WRITE | MAY_DELETE)
#define OPERATIONS_OF_CLUSTER (OPERATIONS_OF_BOTH | MAY_ACT_AS_BROKER | MAY_WRITE_IDEMPOTENTLY)
