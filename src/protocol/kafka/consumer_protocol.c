#include "protocol/kafka/consumer_protocol.h"

#include "base/reader.h"

static struct slice read_string(struct reader *r)
{
    return reader_slice(r, reader_be16(r));
}

bool consumer_protocol_subscribes(struct slice subscription, struct slice topic)
{
    struct reader r = reader_of(subscription);
    reader_be16(&r);
    for (uint32_t left = reader_be32(&r); left > 0 && !r.failed; left--)
        if (slice_equal(read_string(&r), topic))
            return true;
    return r.failed;
}

void consumer_protocol_visit(struct slice assignment,
                             void (*visit)(void *context, struct slice topic, int32_t partition),
                             void *context)
{
    struct reader r = reader_of(assignment);
    reader_be16(&r);
    for (uint32_t topics = reader_be32(&r); topics > 0 && !r.failed; topics--) {
        struct slice topic = read_string(&r);
        for (uint32_t left = reader_be32(&r); left > 0 && !r.failed; left--) {
            int32_t partition = (int32_t)reader_be32(&r);
            if (!r.failed)
                visit(context, topic, partition);
        }
    }
}
