/* `tarn consume`. */
#include "base/text.h"
#include "base/utf8.h"
#include "cli/command.h"
#include "cli/consume_decoder.h"
#include "cli/kafka_consumer.h"
#include "cli/registry_client.h"
#include "format/json/scan.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#define OUTPUT_BYTES (64 * KIB)

struct printer {
    struct buf out;
    struct decoder *decoder; /* NULL with --raw */
};

static void write_out(struct buf *out)
{
    fwrite(buf_slice(out).data, 1, out->size, stdout);
    out->size = 0;
}

static void end_line(struct buf *out)
{
    buf_put_byte(out, '\n');
    if (out->size >= OUTPUT_BYTES)
        write_out(out);
}

static bool flush(void *context, struct error *err)
{
    struct printer *printer = context;
    write_out(&printer->out);
    return (fflush(stdout) == 0 && !ferror(stdout)) ||
           FAIL_SYSTEM(err, errno, "cannot write the records");
}

static void print_value(void *context, int32_t partition, const struct record *record)
{
    struct printer *printer = context;
    if (!printer->decoder || !decoder_put_value(printer->decoder, partition, record, &printer->out))
        buf_put_slice(&printer->out, record->value);
    end_line(&printer->out);
}

static void put_member(struct buf *out, const char *before, struct slice bytes)
{
    buf_put_text(out, before);
    if (bytes.data == NULL) {
        buf_put_text(out, "null");
    } else if (utf8_valid(bytes)) {
        json_put_string(out, bytes);
    } else {
        buf_put_text(out, "{\"base64\":\"");
        text_put_base64(out, bytes);
        buf_put_text(out, "\"}");
    }
}

static void print_json(void *context, int32_t partition, const struct record *record)
{
    struct printer *printer = context;
    struct decoder *decoder = printer->decoder;
    struct buf *out = &printer->out;
    buf_printf(out, "{\"partition\":%d,\"offset\":%" PRId64 ",\"timestamp\":%" PRId64, partition,
               record->offset, record->timestamp_ms);
    buf_put_text(out, ",\"key\":");
    bool has_key = decoder && decoder_put_key(decoder, partition, record, out);
    if (!has_key)
        put_member(out, "", record->key);
    buf_put_text(out, ",\"headers\":[");
    struct slice headers = record->headers;
    struct record_header header;
    for (size_t i = 0; record_header_next(&headers, &header); i++) {
        put_member(out, i == 0 ? "{\"key\":" : ",{\"key\":", header.name);
        put_member(out, ",\"value\":", header.value);
        buf_put_byte(out, '}');
    }
    buf_put_text(out, "],\"value\":");
    bool has_value = decoder && decoder_put_value(decoder, partition, record, out);
    if (!has_value)
        put_member(out, "", record->value);
    if (has_key || has_value)
        buf_printf(out, ",\"decoded\":[%s%s%s]", has_key ? "\"key\"" : "",
                   has_key && has_value ? "," : "", has_value ? "\"value\"" : "");
    buf_put_byte(out, '}');
    end_line(out);
}

static bool parse_from(struct invocation *call, int64_t *out, struct error *err)
{
    const char *text = invocation_value(call, "from");
    if (text == NULL || strcmp(text, "beginning") == 0)
        *out = KAFKA_FROM_BEGINNING;
    else if (strcmp(text, "end") == 0)
        *out = KAFKA_FROM_END;
    else if (!text_parse_integer(slice_of_text(text), out) || *out < 0)
        return FAIL_USAGE(call, err, "--from must be beginning, end or an offset, not \"%s\"",
                          text);
    else if (invocation_has(call, "group"))
        return FAIL_USAGE(call, err, "with --group, move to an offset by `tarn group reset`");
    return true;
}

static bool run(struct invocation *call, struct error *err)
{
    int64_t from;
    int64_t partition = -1;
    int64_t limit = INT64_MAX;
    char *address;
    if (!parse_from(call, &from, err) ||
        !invocation_integer(call, "partition", 0, INT32_MAX, &partition, err) ||
        !invocation_integer(call, "limit", 0, INT64_MAX, &limit, err) ||
        !invocation_kafka_address(call, &address, err))
        return false;

    const char *topic = call->operands.items[0];
    struct printer printer = {.decoder =
                                  invocation_has(call, "raw") ? NULL : decoder_open(call, topic)};
    struct kafka_reading reading = {
        .topic = topic,
        .group = invocation_value(call, "group"),
        .partition = (int32_t)partition,
        .from = from,
        .follow = invocation_has(call, "follow"),
        .committed = !invocation_has(call, "uncommitted"),
        .limit = (uint64_t)limit,
        .take = invocation_has(call, "json") ? print_json : print_value,
        .pause = flush,
        .context = &printer,
    };
    struct kafka_client client;
    bool ok = kafka_client_open(&client, address, err) && kafka_consume(&client, &reading, err);
    write_out(&printer.out);
    kafka_client_close(&client);
    if (printer.decoder)
        decoder_close(printer.decoder);
    buf_free(&printer.out);
    free(address);
    return ok;
}

static const struct flag FLAGS[] = {
    {"from", "WHERE", .help = "beginning (the default), end, or an offset"},
    {"follow", .help = "keep printing records as they arrive"},
    {"group", "NAME", .help = "resume from this group's offsets, and commit them"},
    {"partition", "N", .help = "read only this partition"},
    {"uncommitted", .help = "also print the records of open and aborted transactions"},
    {"limit", "N", .help = "stop after this many records"},
    {"raw", .help = "print the bytes, also of records that have a schema"},
    REGISTRY_FLAG,
};

const struct command COMMAND_CONSUME = {
    .name = "consume",
    .operands = "TOPIC",
    .operands_min = 1,
    .operands_max = 1,
    .summary = "Print a topic's records",
    .details = "Prints each value and a newline, up to the topic's present end. A value with a\n"
               "registered schema is printed as JSON, and any other as it is. With --json, each\n"
               "line is an object with partition, offset, timestamp, key, headers and value, in\n"
               "which bytes that are not UTF-8 are {\"base64\": \"...\"}.",
    .example = "tarn consume orders --from end --follow",
    .flags = FLAGS,
    .flag_count = ARRAY_COUNT(FLAGS),
    .shared_flags = TAKES_SERVER | TAKES_JSON,
    .run = run,
};
