#include "log/states.h"

struct state {
    struct list link;
    int64_t turn;
    struct slice key;
    struct slice value;
    uint8_t bytes[]; /* what those two point to */
};

void states_init(struct states *states)
{
    *states = (struct states){0};
    list_init(&states->unsaved);
}

void states_free(struct states *states)
{
    size_t cursor = 0;
    for (void *state; (state = map_next(&states->by_key, &cursor));)
        free(state);
    map_free(&states->by_key);
}

struct slice states_get(const struct states *states, struct slice key)
{
    const struct state *state = map_get(&states->by_key, key);
    return state ? state->value : SLICE_NULL;
}

bool states_next(const struct states *states, size_t *cursor, struct slice *key,
                 struct slice *value)
{
    for (const struct state *state; (state = map_next(&states->by_key, cursor));) {
        *key = state->key;
        *value = state->value;
        if (value->data)
            return true;
    }
    return false;
}

static struct slice copy_to(uint8_t *to, struct slice bytes)
{
    if (bytes.data == NULL)
        return SLICE_NULL;
    memcpy(to, bytes.data, bytes.size);
    return slice_of(to, bytes.size);
}

void states_put(struct states *states, struct slice key, struct slice value)
{
    struct state *state = mem_alloc(sizeof *state + key.size + value.size);
    state->turn = ++states->last_turn;
    state->key = copy_to(state->bytes, key);
    state->value = copy_to(state->bytes + key.size, value);
    list_append(&states->unsaved, &state->link);
    struct state *replaced = map_get(&states->by_key, key);
    map_put(&states->by_key, key, state);
    if (replaced)
        list_remove(&replaced->link);
    free(replaced);
}

void states_load(struct states *states, const struct checkpoint *checkpoint)
{
    for (size_t i = 0; i < checkpoint->states.count; i++)
        states_put(states, checkpoint->states.items[i].key, checkpoint->states.items[i].value);
    states_saved(states, states->last_turn);
}

int64_t states_collect(const struct states *states, struct checkpoint *checkpoint)
{
    for (struct list *link = states->unsaved.next; link != &states->unsaved; link = link->next) {
        const struct state *state = CONTAINER_OF(link, struct state, link);
        struct saved_state saved = {arena_copy(&checkpoint->arena, state->key),
                                    arena_copy(&checkpoint->arena, state->value)};
        VEC_PUSH(&checkpoint->states, saved);
    }
    return states->last_turn;
}

void states_saved(struct states *states, int64_t turn)
{
    for (struct list *link = states->unsaved.next; link != &states->unsaved;) {
        struct state *state = CONTAINER_OF(link, struct state, link);
        if (state->turn > turn)
            return;
        link = link->next;
        list_remove(&state->link);
        if (state->value.data == NULL)
            free(map_remove(&states->by_key, state->key));
    }
}
