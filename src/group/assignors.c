/* Who is to have which partition.
 *
 * "uniform" leaves partitions where they are, and then moves them one by one until no member has
 * two more than another that could take one of them. "range" cuts each topic into runs, in the
 * order of the members' ids, so that topics of the same size are split alike. */
#include "group/assigned.h"

/* A member, with the number of partitions that it has so far. */
struct seat {
    struct assigned_member *member;
    size_t load;
};

/* A topic that somebody subscribes to. */
struct share {
    const struct assigned_topic *topic;
    VEC(struct seat *) readers; /* in the order of the seats */
    struct seat **holders;      /* of each partition */
};

struct plan {
    struct seat *seats;
    size_t seat_count;
    struct share *shares; /* in the order of the catalog; unused where there are no readers */
    size_t share_count;
    size_t partition_count;
    struct map by_id;
};

struct assignor {
    const char *name;
    void (*assign)(struct plan *plan);
};

static void give(struct share *share, int32_t partition, struct seat *seat)
{
    if (share->holders[partition])
        share->holders[partition]->load--;
    share->holders[partition] = seat;
    seat->load++;
}

static void assign_ranges(struct plan *plan)
{
    for (size_t t = 0; t < plan->share_count; t++) {
        struct share *share = &plan->shares[t];
        size_t readers = share->readers.count;
        size_t count = (size_t)share->topic->partition_count;
        int32_t next = 0;
        for (size_t i = 0; i < readers; i++)
            for (size_t left = count / readers + (i < count % readers); left > 0; left--)
                give(share, next++, share->readers.items[i]);
    }
}

static int compare_seats_by_address(const void *a, const void *b)
{
    return COMPARE(*(struct seat *const *)a, *(struct seat *const *)b);
}

static void keep_targets(struct plan *plan, struct seat *seat)
{
    const partition_set *target = &seat->member->target;
    for (size_t i = 0; i < target->count; i++) {
        struct share *share = map_get(&plan->by_id, MAP_KEY(target->items[i].topic));
        if (share && target->items[i].index < share->topic->partition_count &&
            bsearch(&seat, share->readers.items, share->readers.count, sizeof seat,
                    compare_seats_by_address))
            give(share, target->items[i].index, seat);
    }
}

/* Goes round a topic's readers. No load falls below `floor` meanwhile, so most calls take a step or
 * two. */
struct rota {
    size_t at;
    size_t floor;
};

static struct seat *least_loaded(const struct share *share, struct rota *rota)
{
    for (;;) {
        size_t least = SIZE_MAX;
        for (size_t tried = 0; tried < share->readers.count; tried++) {
            struct seat *seat = share->readers.items[rota->at];
            if (seat->load <= rota->floor)
                return seat;
            least = MIN(least, seat->load);
            rota->at = (rota->at + 1) % share->readers.count;
        }
        rota->floor = least;
    }
}

/* Gives out what nobody has, and takes from members that have more than `spared`. True if anything
 * moved. */
static bool level(struct plan *plan, size_t spared)
{
    bool moved = false;
    for (size_t t = 0; t < plan->share_count; t++) {
        struct share *share = &plan->shares[t];
        struct rota rota = {0};
        for (int32_t p = 0; share->readers.count > 0 && p < share->topic->partition_count; p++) {
            const struct seat *holder = share->holders[p];
            struct seat *least = least_loaded(share, &rota);
            if (holder == NULL || holder->load > MAX(spared, least->load + 1)) {
                give(share, p, least);
                moved = true;
            }
        }
    }
    return moved;
}

static void assign_uniformly(struct plan *plan)
{
    for (size_t i = 0; i < plan->seat_count; i++)
        keep_targets(plan, &plan->seats[i]);
    /* Those with the most give first, so that nobody gives and then gets back. */
    size_t fair = plan->partition_count / MAX(plan->seat_count, 1);
    level(plan, SIZE_MAX);
    level(plan, fair + 1);
    level(plan, fair);
    while (level(plan, 0))
        continue;
}

/* The first is the default. */
static const struct assignor ASSIGNORS[] = {
    {"uniform", assign_uniformly},
    {"range", assign_ranges},
};

const struct assignor *assignor_find(struct slice name)
{
    for (size_t i = 0; i < ARRAY_COUNT(ASSIGNORS); i++)
        if (slice_equal(name, slice_of_text(ASSIGNORS[i].name)))
            return &ASSIGNORS[i];
    return NULL;
}

const struct assignor *assignor_elect(const struct assigned *group)
{
    size_t votes[ARRAY_COUNT(ASSIGNORS)] = {0};
    for (size_t i = 0; i < group->members.count; i++)
        if (group->members.items[i]->assignor)
            votes[group->members.items[i]->assignor - ASSIGNORS]++;
    size_t best = 0;
    for (size_t i = 1; i < ARRAY_COUNT(ASSIGNORS); i++)
        if (votes[i] > votes[best])
            best = i;
    return &ASSIGNORS[best];
}

const char *assignor_name(const struct assignor *assignor)
{
    return assignor->name;
}

/* Static members come first, and keep their places when their ids change. */
static int compare_seats(const void *a, const void *b)
{
    const struct group_member *left = &((const struct seat *)a)->member->who;
    const struct group_member *right = &((const struct seat *)b)->member->who;
    if (left->instance_id.data && right->instance_id.data)
        return slice_compare(left->instance_id, right->instance_id);
    if (left->instance_id.data || right->instance_id.data)
        return left->instance_id.data ? -1 : 1;
    return slice_compare(left->id, right->id);
}

static void add_reader(struct plan *plan, struct share *share, struct seat *seat,
                       struct arena *arena)
{
    if (share->readers.count == 0) {
        size_t count = (size_t)share->topic->partition_count;
        share->holders = arena_alloc(arena, count, sizeof *share->holders);
        plan->partition_count += count;
        map_put(&plan->by_id, MAP_KEY(share->topic->id), share);
    }
    VEC_PUSH(&share->readers, seat);
}

static struct plan plan_new(const struct assigned *group, const struct assigned_catalog *catalog,
                            struct arena *arena)
{
    struct plan plan = {
        .seats = arena_alloc(arena, group->members.count, sizeof *plan.seats),
        .seat_count = group->members.count,
        .shares = arena_alloc(arena, catalog->count, sizeof *plan.shares),
        .share_count = catalog->count,
    };
    for (size_t t = 0; t < plan.share_count; t++)
        plan.shares[t].topic = &catalog->topics[t];
    for (size_t i = 0; i < plan.seat_count; i++)
        plan.seats[i].member = group->members.items[i];
    vec_sort(plan.seats, plan.seat_count, sizeof *plan.seats, compare_seats);
    for (size_t i = 0; i < plan.seat_count; i++) {
        const struct assigned_member *member = plan.seats[i].member;
        for (size_t t = 0; t < member->topics.count; t++)
            add_reader(&plan, &plan.shares[member->topics.items[t]], &plan.seats[i], arena);
    }
    return plan;
}

void assignor_run(struct assigned *group, const struct assigned_catalog *catalog)
{
    if (group->target_epoch == group->epoch)
        return;
    group->target_epoch = group->epoch;
    struct arena arena = {0};
    struct plan plan = plan_new(group, catalog, &arena);
    assignor_elect(group)->assign(&plan);
    for (size_t i = 0; i < group->members.count; i++) {
        VEC_FREE(&group->members.items[i]->target);
        group->members.items[i]->touched = true;
    }
    for (size_t t = 0; t < plan.share_count; t++) {
        struct share *share = &plan.shares[t];
        if (share->readers.count == 0)
            continue;
        for (int32_t p = 0; p < share->topic->partition_count; p++)
            VEC_PUSH(&share->holders[p]->member->target,
                     (struct group_partition){share->topic->id, p});
        VEC_FREE(&share->readers);
    }
    for (size_t i = 0; i < group->members.count; i++)
        VEC_SORT(&group->members.items[i]->target, group_partition_compare);
    map_free(&plan.by_id);
    arena_free(&arena);
}
