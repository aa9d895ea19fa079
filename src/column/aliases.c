#include "column/aliases.h"

void aliases_add(aliases *list, int32_t field_id, const char *text)
{
    VEC_PUSH(list, (struct alias){field_id, mem_copy_text(text)});
}

aliases aliases_copy(const aliases *list)
{
    aliases copy = {0};
    for (size_t i = 0; i < list->count; i++)
        aliases_add(&copy, list->items[i].field_id, list->items[i].text);
    return copy;
}

void aliases_free(aliases *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i].text);
    VEC_FREE(list);
}
