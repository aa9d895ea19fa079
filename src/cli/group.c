/* `tarn group`. */
#include "base/utf8.h"
#include "cli/api.h"
#include "cli/commands.h"
#include "cli/print.h"
#include "net/http_client.h"

/* A dash where the member is absent. */
static void number_cell(struct grid *grid, const json_t *object, const char *key)
{
    grid_cell(grid, "%s",
              json_object_get(object, key) ? print_number(&grid->arena, api_number(object, key))
                                           : "-");
}

static void text_cell(struct grid *grid, const json_t *object, const char *key)
{
    grid_cell(grid, "%s", api_text(object, key)[0] ? api_text(object, key) : "-");
}

/* `keys` ends with NULL. */
static void print_rows(const json_t *rows, const char *heading, const char *const *keys)
{
    struct grid grid = {0};
    while (keys[grid.columns])
        grid.columns++;
    grid_heading(&grid, heading);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        for (const char *const *key = keys; *key; key++)
            (json_is_string(json_object_get(row, *key)) ? text_cell : number_cell)(&grid, row,
                                                                                   *key);
    }
    grid_print(&grid);
}

static void print_list(const json_t *reply)
{
    const json_t *groups = json_object_get(reply, "groups");
    if (json_array_size(groups) == 0)
        print_line(stdout, "There are no groups.");
    else
        print_rows(groups, "GROUP|TYPE|STATE|MEMBERS|LAG",
                   (const char *[]){"name", "type", "state", "member_count", "lag", NULL});
}

static void print_description(const json_t *reply)
{
    const json_t *group = json_object_get(reply, "group");
    const json_t *members = json_object_get(reply, "members");
    const json_t *positions = json_object_get(reply, "positions");
    struct arena arena = {0};
    print_line(stdout, "Group %s is %s, with %s and a lag of %s.", api_text(group, "name"),
               api_text(group, "state"),
               print_count(&arena, api_number(group, "member_count"), "member"),
               print_count(&arena, api_number(group, "lag"), "record"));
    arena_free(&arena);
    if (json_array_size(positions) > 0) {
        putchar('\n');
        print_rows(positions, "TOPIC|PARTITION|OFFSET|END|LAG|MEMBER",
                   (const char *[]){"topic", "partition", "offset", "end", "lag", "member", NULL});
    }
    if (json_array_size(members) > 0) {
        putchar('\n');
        print_rows(members, "MEMBER|INSTANCE|CLIENT|HOST",
                   (const char *[]){"id", "instance", "client", "host", NULL});
    }
}

static bool run_list(struct invocation *call, struct error *err)
{
    return api_print(call, (struct api_request){.method = "GET", .path = "/groups"}, print_list,
                     err);
}

const struct command COMMAND_GROUP_LIST = {
    .name = "group list",
    .summary = "List the consumer groups, with their lag",
    .example = "tarn group list",
    .shared_flags = TAKES_SERVER | TAKES_JSON,
    .run = run_list,
};

/* With a body, it resets the group. */
static bool call_group(struct invocation *call, const json_t *body, struct error *err)
{
    const char *name = call->operands.items[0];
    if (strspn(name, ".") == strlen(name) && strlen(name) <= 2)
        return FAIL_USAGE(call, err, "a group named \"%s\" cannot be put in a URL", name);
    struct buf path = {0};
    buf_put_text(&path, "/groups/");
    http_put_encoded(&path, slice_of_text(name));
    buf_put_text(&path, body ? "/reset" : "");
    struct api_request request = {
        .method = body ? "POST" : "GET", .path = buf_text(&path), .body = body};
    bool ok = api_print(call, request, print_description, err);
    buf_free(&path);
    return ok;
}

static bool run_describe(struct invocation *call, struct error *err)
{
    return call_group(call, NULL, err);
}

const struct command COMMAND_GROUP_DESCRIBE = {
    .name = "group describe",
    .operands = "NAME",
    .operands_min = 1,
    .operands_max = 1,
    .summary = "Show a group's members, offsets and lag",
    .example = "tarn group describe billing",
    .shared_flags = TAKES_SERVER | TAKES_JSON,
    .run = run_describe,
};

static bool run_reset(struct invocation *call, struct error *err)
{
    const char *to = invocation_value(call, "to");
    const char *topic = invocation_value(call, "topic");
    int64_t partition = -1;
    if (to == NULL)
        return FAIL_USAGE(call, err, "--to is needed: beginning, end or an offset");
    if (!utf8_valid(slice_of_text(to)) || (topic && !utf8_valid(slice_of_text(topic))))
        return FAIL_USAGE(call, err, "the values of --to and --topic must be UTF-8");
    if (!invocation_integer(call, "partition", 0, INT32_MAX, &partition, err))
        return false;
    json_t *body = json_pack("{ss ss* so*}", "to", to, "topic", topic, "partition",
                             partition >= 0 ? json_integer(partition) : NULL);
    bool ok = call_group(call, body, err);
    json_decref(body);
    return ok;
}

static const struct flag RESET_FLAGS[] = {
    {.name = "to", .value = "WHERE", .help = "beginning, end, or an offset"},
    {.name = "topic",
     .value = "NAME",
     .help = "move in this topic, even if it is new to the group"},
    {.name = "partition", .value = "N", .help = "move in only this partition of it"},
};

const struct command COMMAND_GROUP_RESET = {
    .name = "group reset",
    .operands = "NAME",
    .operands_min = 1,
    .operands_max = 1,
    .summary = "Move the offsets of a group that has no members",
    .details = "Without --topic it moves every offset that the group has. An offset past a\n"
               "partition's end becomes that end.",
    .example = "tarn group reset billing --to beginning --topic shop.orders",
    .flags = RESET_FLAGS,
    .flag_count = ARRAY_COUNT(RESET_FLAGS),
    .shared_flags = TAKES_SERVER | TAKES_JSON,
    .run = run_reset,
};
