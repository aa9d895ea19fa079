#include "format/batch/aborted.h"

void aborted_note_batch(struct aborted_list *list, int64_t producer_id, int64_t offset)
{
    if (map_get(&list->open, MAP_KEY(producer_id)))
        return;
    map_put(&list->open, MAP_KEY(producer_id), list); /* any pointer but NULL would do */
    VEC_PUSH(&list->entries, (struct aborted_transaction){producer_id, offset});
}

void aborted_note_marker(struct aborted_list *list, int64_t producer_id)
{
    map_remove(&list->open, MAP_KEY(producer_id));
}

void aborted_free(struct aborted_list *list)
{
    VEC_FREE(&list->entries);
    map_free(&list->open);
    *list = (struct aborted_list){0};
}
