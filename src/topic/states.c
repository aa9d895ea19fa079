/* The log's states, for the layers above. */
#include "topic/state.h"

bool topics_visit_states(struct topics *topics, struct slice prefix, log_state_visitor *visit,
                         void *context, struct error *err)
{
    return log_visit_states(topics->log, prefix, visit, context, err);
}
