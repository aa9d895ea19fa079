#include "cli/produce_input.h"

#include "cli/print.h"

#include <errno.h>
#include <inttypes.h>

#define READ_BYTES (256 * KIB)

/* How long a pipe may be empty in the middle of a large record before that is scanned again. */
#define REFILL_MS 5

bool input_open(struct input *input, const char *path, struct error *err)
{
    input->name = strcmp(path, "-") == 0 ? "stdin" : path;
    input->line = 1;
    return source_open(&input->source, path, err);
}

void input_close(struct input *input)
{
    source_close(&input->source);
    if (input->encoding)
        iconv_close(input->converter);
    buf_free(&input->unconverted);
    buf_free(&input->bytes);
}

void input_rewind(struct input *input)
{
    source_rewind(&input->source);
    if (input->encoding)
        iconv(input->converter, NULL, NULL, NULL, NULL);
    input->unconverted.size = input->bytes.size = input->used = 0;
    input->ended = false;
    input->line = 1;
}

bool input_use_encoding(struct input *input, const char *encoding, struct error *err)
{
    ASSERT(input->encoding == NULL);
    input->converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)input->converter == -1) {
        error_set(err, ERROR_UNSUPPORTED, "this system has no encoding \"%s\"", encoding);
        error_hint(err, "`iconv --list` shows those that it has");
        return false;
    }
    input->encoding = encoding;
    input_rewind(input);
    return true;
}

static bool read_into(struct input *input, struct buf *to, struct error *err)
{
    size_t got;
    if (!source_read(&input->source, buf_reserve(to, READ_BYTES), READ_BYTES, &got, err))
        return false;
    to->size += got;
    return true;
}

/* False if it stopped at a bad byte. */
static bool convert(struct input *input)
{
    char *from = (char *)buf_reserve(&input->unconverted, 0) - input->unconverted.size;
    size_t left = input->unconverted.size;
    int cause = E2BIG;
    while (cause == E2BIG) {
        size_t room = READ_BYTES;
        char *to = (char *)buf_reserve(&input->bytes, room);
        cause = iconv(input->converter, &from, &left, &to, &room) == (size_t)-1 ? errno : 0;
        input->bytes.size += READ_BYTES - room;
    }
    buf_consume(&input->unconverted, input->unconverted.size - left);
    return cause != EILSEQ;
}

static bool read_once(struct input *input, struct error *err)
{
    if (!read_into(input, input->encoding ? &input->unconverted : &input->bytes, err))
        return false;
    size_t before = input->bytes.size;
    bool is_valid = input->encoding == NULL || convert(input);
    input->ended = input->source.ended && input->unconverted.size == 0;
    /* The text before a fault is used first, so that the line is the fault's. */
    if (input->bytes.size > before || input->ended || (is_valid && !input->source.ended))
        return true;
    error_set(err, ERROR_INVALID, "the text is not valid %s", input->encoding);
    error_hint(err, "name its encoding with --encoding");
    return false;
}

bool input_read(struct input *input, struct error *err)
{
    buf_consume(&input->bytes, input->used);
    input->used = 0;
    size_t unfinished = input->bytes.size;
    if (unfinished > INPUT_RECORD_BYTES_MAX)
        return FAIL(err, ERROR_TOO_LARGE, "a record is larger than %zu MiB",
                    INPUT_RECORD_BYTES_MAX / MIB);

    /* A format scans an unfinished record from its start each time; doubling keeps that linear. */
    size_t wanted = unfinished < READ_BYTES ? 0 : MIN(unfinished * 2, INPUT_RECORD_BYTES_MAX);
    do {
        if (!read_once(input, err))
            return false;
    } while (!input->ended && input->bytes.size < wanted &&
             source_ready(&input->source, REFILL_MS));
    return true;
}

struct slice input_rest(const struct input *input)
{
    return slice_from(buf_slice(&input->bytes), input->used);
}

void input_use(struct input *input, size_t size)
{
    const uint8_t *at = input_rest(input).data;
    const uint8_t *end = at + size;
    while ((at = memchr(at, '\n', (size_t)(end - at))) != NULL) {
        at++;
        input->line++;
    }
    input->used += size;
}

void input_tell(struct input *input, uint64_t line, const char *format, ...)
{
    struct buf text = {0};
    buf_put_text(&text, input->name);
    if (line > 0)
        buf_printf(&text, ":%" PRIu64, line);
    buf_put_text(&text, ": ");
    va_list arguments;
    va_start(arguments, format);
    buf_vprintf(&text, format, arguments);
    va_end(arguments);
    progress_clear(input->progress);
    print_line(stderr, "note: %s", buf_text(&text));
    buf_free(&text);
}
