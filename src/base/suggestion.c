#include "base/suggestion.h"

#include "base/text.h"

struct suggestion suggestion_for(const char *typed)
{
    /* Two edits cover swapped letters; a long word may have one more. */
    size_t size = strlen(typed);
    size_t edits_max = size < 4 ? 1 : size < 10 ? 2 : 3;
    return (struct suggestion){.typed = typed, .distance = edits_max + 1};
}

void suggestion_consider(struct suggestion *suggestion, const char *known)
{
    size_t typed_size = strlen(suggestion->typed);
    size_t known_size = strlen(known);
    size_t distance = MAX(typed_size, known_size) - MIN(typed_size, known_size);
    if (typed_size >= 3 && strncmp(known, suggestion->typed, typed_size) == 0)
        distance = MIN(distance, 1);
    else if (distance < suggestion->distance)
        distance = text_distance(suggestion->typed, known);
    if (distance < suggestion->distance) {
        suggestion->nearest = known;
        suggestion->distance = distance;
    }
}

void suggestion_hint(const struct suggestion *suggestion, const char *prefix, struct error *err)
{
    if (suggestion->nearest)
        error_hint(err, "did you mean \"%s%s\"?", prefix, suggestion->nearest);
}
