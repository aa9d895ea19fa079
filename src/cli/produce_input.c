#include "cli/produce_input.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#define READ_BYTES (256 * KIB)

/* How long a pipe may be empty in the middle of a large record before that is scanned again. */
#define REFILL_MS 5

bool input_open(struct input *input, const char *path, struct error *err)
{
    bool is_stdin = strcmp(path, "-") == 0;
    *input = (struct input){
        .name = is_stdin ? "stdin" : path,
        .fd = is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC),
        .line = 1,
    };
    return input->fd >= 0 || FAIL_SYSTEM(err, errno, "cannot read %s", input->name);
}

void input_close(struct input *input)
{
    if (input->fd >= 0)
        close(input->fd);
    buf_free(&input->bytes);
}

bool input_ready(const struct input *input, int timeout_ms)
{
    return poll(&(struct pollfd){.fd = input->fd, .events = POLLIN}, 1, timeout_ms) > 0;
}

static bool read_once(struct input *input, struct error *err)
{
    uint8_t *to = buf_reserve(&input->bytes, READ_BYTES);
    ssize_t got;
    while ((got = read(input->fd, to, READ_BYTES)) < 0) {
        if (errno != EINTR && errno != EAGAIN)
            return FAIL_SYSTEM(err, errno, "cannot read");
        input_ready(input, -1);
    }
    input->ended = got == 0;
    input->bytes.size += (size_t)got;
    for (ssize_t i = 0; i < got && input->magic_size < sizeof input->magic; i++)
        input->magic[input->magic_size++] = to[i];
    return true;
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
    } while (!input->ended && input->bytes.size < wanted && input_ready(input, REFILL_MS));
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

void input_explain_magic(const struct input *input, struct error *err)
{
    static const char *const convert = "convert it to JSON Lines first";
    static const char *const recode = "pipe it through `iconv -f utf-16 -t utf-8`";
    const struct {
        struct slice start;
        const char *kind;
        const char *hint;
    } kinds[] = {
        {SLICE_LITERAL("\x1f\x8b"), "compressed with gzip", "pipe it through `gzip -dc`"},
        {SLICE_LITERAL("\x28\xb5\x2f\xfd"), "compressed with zstd", "pipe it through `zstd -dc`"},
        {SLICE_LITERAL("BZh"), "compressed with bzip2", "pipe it through `bzip2 -dc`"},
        {SLICE_LITERAL("\xfd\x37zX"), "compressed with xz", "pipe it through `xz -dc`"},
        {SLICE_LITERAL("PK\3\4"), "a ZIP archive or a spreadsheet", convert},
        {SLICE_LITERAL("PAR1"), "Parquet", convert},
        {SLICE_LITERAL("Obj\1"), "Avro", convert},
        {SLICE_LITERAL("\xff\xfe\0\0"), "UTF-32", "pipe it through `iconv -f utf-32 -t utf-8`"},
        {SLICE_LITERAL("\xff\xfe"), "UTF-16", recode},
        {SLICE_LITERAL("\xfe\xff"), "UTF-16", recode},
        {SLICE_LITERAL("{\0"), "UTF-16", "pipe it through `iconv -f utf-16le -t utf-8`"},
        {SLICE_LITERAL("[\0"), "UTF-16", "pipe it through `iconv -f utf-16le -t utf-8`"},
        {SLICE_LITERAL("\0{"), "UTF-16", "pipe it through `iconv -f utf-16be -t utf-8`"},
        {SLICE_LITERAL("\0["), "UTF-16", "pipe it through `iconv -f utf-16be -t utf-8`"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(kinds); i++) {
        if (slice_starts_with(slice_of(input->magic, input->magic_size), kinds[i].start)) {
            error_set(err, ERROR_UNSUPPORTED, "the input is %s, not JSON in UTF-8", kinds[i].kind);
            error_hint(err, "%s", kinds[i].hint);
            return;
        }
    }
}
