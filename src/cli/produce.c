/* `tarn produce`. */
#include "base/clock.h"
#include "cli/command.h"
#include "cli/kafka_producer.h"
#include "cli/produce_input.h"
#include "format/json/scan.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* How long a record waits for company while the input has none to give. */
#define LINGER_MS 20

struct loading {
    const struct input_format *format;
    const char *key_field;
    struct kafka_producer *producer;
    struct buf key;
    int64_t send_by_ms;
};

static bool locate(const struct input *input, uint64_t line, struct error *err)
{
    error_wrap(err, "%s:%" PRIu64, input->name, line);
    return false;
}

static bool add_record(struct loading *loading, const struct input *input,
                       struct input_record record, struct error *err)
{
    struct slice key = SLICE_NULL;
    if (loading->key_field) {
        if (!input_json_key(record.value, loading->key_field, &loading->key, err))
            return locate(input, record.line, err);
        key = buf_slice(&loading->key);
    }
    struct origin origin = {input->name, record.line};
    if (!kafka_producer_add(loading->producer, key, record.value, origin, err))
        return false;
    if (kafka_producer_pending(loading->producer) == 1)
        loading->send_by_ms = clock_steady_ms(clock_system()) + LINGER_MS;
    return true;
}

static bool read_more(struct loading *loading, struct input *input, struct error *err)
{
    int64_t patience_ms = loading->send_by_ms - clock_steady_ms(clock_system());
    if (kafka_producer_pending(loading->producer) > 0 &&
        !input_ready(input, (int)MAX(patience_ms, 0)) &&
        !kafka_producer_flush(loading->producer, err))
        return false;
    return input_read(input, err) || locate(input, input->line, err);
}

static bool load_input(struct loading *loading, struct input *input, struct error *err)
{
    for (bool ok = true; ok;) {
        struct input_record record;
        switch (loading->format->next(input, &record, err)) {
        case INPUT_RECORD:
            ok = add_record(loading, input, record, err);
            break;
        case INPUT_NEEDS_BYTES:
            ok = read_more(loading, input, err);
            break;
        case INPUT_END:
            return true;
        case INPUT_FAILED:
            return locate(input, input->line, err);
        }
    }
    return false;
}

static bool load_files(struct loading *loading, const char *const *paths, size_t count,
                       struct error *err)
{
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        struct input input;
        ok = input_open(&input, paths[i], err) && load_input(loading, &input, err);
        input_close(&input);
    }
    /* Also after bad input, so that exactly what came before it is in. */
    return kafka_producer_flush(loading->producer, err) && ok;
}

/* A mistyped name should not be found with half of the files in. */
static bool check_files(const char *const *paths, size_t count, struct error *err)
{
    for (size_t i = 0; i < count; i++) {
        struct stat status;
        if (strcmp(paths[i], "-") == 0)
            continue;
        if (stat(paths[i], &status) != 0 || access(paths[i], R_OK) != 0)
            return FAIL_SYSTEM(err, errno, "cannot read %s", paths[i]);
        if (S_ISDIR(status.st_mode))
            return FAIL_SYSTEM(err, EISDIR, "cannot read %s", paths[i]);
    }
    return true;
}

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

static void add_progress(struct kafka_progress progress, struct error *err)
{
    struct buf text = {0};
    if (progress.stored == 0)
        buf_printf(&text, "no records went in");
    else if (progress.stored == progress.leading)
        buf_printf(&text, "the first %" PRIu64 " record%s went in", progress.stored,
                   plural(progress.stored));
    else
        buf_printf(&text, "the first %" PRIu64 " record%s and %" PRIu64 " later went in",
                   progress.leading, plural(progress.leading), progress.stored - progress.leading);
    if (progress.unsure > 0)
        buf_printf(&text, " for certain, and %" PRIu64 " more may have", progress.unsure);

    struct error cause = *err;
    error_set(err, cause.code, "%.400s; %s", cause.message, buf_text(&text));
    error_hint(err, "%s", cause.hint);
    buf_free(&text);
}

static void report(const char *topic, uint64_t count, bool as_json)
{
    if (!as_json) {
        printf("Produced %" PRIu64 " record%s to %s\n", count, plural(count), topic);
        return;
    }
    struct buf name = {0};
    json_put_string(&name, slice_of_text(topic));
    printf("{\"topic\": %s, \"records\": %" PRIu64 "}\n", buf_text(&name), count);
    buf_free(&name);
}

static bool choose_format(struct invocation *call, const struct input_format **out,
                          struct error *err)
{
    static const struct input_format *const formats[] = {&INPUT_JSON, &INPUT_JSON_LINES};
    const char *name = invocation_value(call, "format");
    for (size_t i = 0; i < ARRAY_COUNT(formats); i++) {
        *out = formats[i];
        if (name == NULL || strcmp(name, formats[i]->name) == 0)
            return true;
    }
    return FAIL_USAGE(call, err, "--format must be json or jsonl, not \"%s\"", name);
}

static bool run(struct invocation *call, struct error *err)
{
    static const char *const only_stdin[] = {"-"};
    const char *topic = call->operands.items[0];
    bool has_files = call->operands.count > 1;
    const char *const *paths = has_files ? call->operands.items + 1 : only_stdin;
    size_t path_count = has_files ? call->operands.count - 1 : 1;
    struct loading loading = {.key_field = invocation_value(call, "key")};
    int64_t partition = -1;
    char *address;
    if (!choose_format(call, &loading.format, err) ||
        !invocation_integer(call, "partition", 0, INT32_MAX, &partition, err) ||
        !check_files(paths, path_count, err) || !invocation_kafka_address(call, &address, err))
        return false;

    struct kafka_client client;
    loading.producer = kafka_producer_open(&client, topic, (int32_t)partition);
    bool ok =
        kafka_client_open(&client, address, err) && load_files(&loading, paths, path_count, err);
    struct kafka_progress progress = kafka_producer_progress(loading.producer);
    if (ok)
        report(topic, progress.stored, invocation_has(call, "json"));
    else
        add_progress(progress, err);
    kafka_producer_close(loading.producer);
    kafka_client_close(&client);
    buf_free(&loading.key);
    free(address);
    return ok;
}

static const struct flag FLAGS[] = {
    {"key", "FIELD", .help = "key each record by this field, such as id or user.id"},
    {"partition", "N", .help = "send every record to this partition"},
    {"format", "NAME", .help = "json (the default), or jsonl to keep arrays as records"},
};

const struct command COMMAND_PRODUCE = {
    .name = "produce",
    .operands = "TOPIC [FILE...]",
    .operands_min = 1,
    .operands_max = OPERANDS_ANY,
    .summary = "Send JSON records to a topic",
    .details = "Reads JSON Lines or one JSON array from each FILE, or from stdin, and sends each\n"
               "value's bytes unchanged. A key picks the partition as in Kafka's Java client.\n"
               "At bad input it stops, and says how many records went in.",
    .example = "tarn produce orders orders.jsonl --key id",
    .flags = FLAGS,
    .flag_count = ARRAY_COUNT(FLAGS),
    .shared_flags = TAKES_SERVER | TAKES_JSON,
    .run = run,
};
