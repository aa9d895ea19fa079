/* What a file is: by its first bytes, then by its name, then by its first lines. */
#include "cli/produce_input.h"

#include "base/text.h"
#include "format/csv/dialect.h"
#include "format/json/scan.h"

#include <ctype.h>

#define BYTE_ORDER_MARK SLICE_LITERAL("\xef\xbb\xbf")
#define GZIP_MAGIC SLICE_LITERAL("\x1f\x8b")
#define MAGIC(text) .start = (text), .size = sizeof(text) - 1

/* Lines that say whether text is delimited, unless it is cut short by CSV_GUESS_BYTES or its end.
 */
#define TELLING_LINES 20

static const struct signature {
    const char *start;
    size_t size;
    const struct input_format *format;
    const char *encoding;
    const char *refused; /* what it is, if we do not read it */
    const char *hint;
} SIGNATURES[] = {
    {MAGIC("PAR1\x15"), .format = &INPUT_PARQUET},
    {MAGIC("Obj\1"), .format = &INPUT_AVRO},
    {MAGIC("\xff\xfe\0\0"), .encoding = "UTF-32LE"},
    {MAGIC("\0\0\xfe\xff"), .encoding = "UTF-32BE"},
    {MAGIC("\xff\xfe"), .encoding = "UTF-16LE"},
    {MAGIC("\xfe\xff"), .encoding = "UTF-16BE"},
    {MAGIC("\x1f\x8b"), .refused = "compressed with gzip twice", "pipe it through `gzip -dc`"},
    {MAGIC("\x28\xb5\x2f\xfd"), .refused = "compressed with zstd", "pipe it through `zstd -dc`"},
    {MAGIC("BZh"), .refused = "compressed with bzip2", "pipe it through `bzip2 -dc`"},
    {MAGIC("\xfd\x37zX"), .refused = "compressed with xz", "pipe it through `xz -dc`"},
    {MAGIC("\x04\x22\x4d\x18"), .refused = "compressed with lz4", "pipe it through `lz4 -dc`"},
    {MAGIC("\xff\x06\0\0sN"), .refused = "compressed with Snappy", "decompress it first"},
    {MAGIC("\x1f\x9d"), .refused = "compressed with compress", "pipe it through `gzip -dc`"},
    {MAGIC("7z\xbc\xaf"), .refused = "a 7-Zip archive", "unpack it first"},
    {MAGIC("PK\3\4"), .refused = "a ZIP archive or a spreadsheet",
     "pipe an archive through `funzip`; save a spreadsheet as CSV"},
    {MAGIC("\xd0\xcf\x11\xe0"), .refused = "an Excel 97 spreadsheet", "save it as CSV"},
    {MAGIC("PARE\0"), .refused = "encrypted Parquet", "decrypt it first"},
    {MAGIC("ARROW1\0"), .refused = "an Arrow or Feather file", "convert it to Parquet"},
    {MAGIC("SQLite format 3\0"), .refused = "an SQLite database", "export a table as CSV"},
    {MAGIC("```"), .refused = "in a Markdown code fence", "take off its first and last line"},
    {MAGIC("<?xml"), .refused = "XML", "convert it to JSON or CSV"},
};

static const struct {
    const char *ending;
    const struct input_format *format;
} ENDINGS[] = {
    {".json", &INPUT_JSON}, {".jsonl", &INPUT_JSON}, {".ndjson", &INPUT_JSON},
    {".csv", &INPUT_CSV},   {".tsv", &INPUT_TSV},    {".tab", &INPUT_TSV},
};

static bool is_signature_open(struct slice start)
{
    for (size_t i = 0; i < ARRAY_COUNT(SIGNATURES); i++) {
        struct slice magic = slice_of(SIGNATURES[i].start, SIGNATURES[i].size);
        if (start.size < magic.size && slice_starts_with(magic, start))
            return true;
    }
    return start.size < 2;
}

static bool read_signature(struct input *input, struct error *err)
{
    while (!input->ended && is_signature_open(input_rest(input))) {
        if (!input_read(input, err))
            return false;
    }
    return true;
}

static struct signature find_signature(struct slice start)
{
    for (size_t i = 0; i < ARRAY_COUNT(SIGNATURES); i++) {
        if (slice_starts_with(start, slice_of(SIGNATURES[i].start, SIGNATURES[i].size)))
            return SIGNATURES[i];
    }
    if (start.size > 262 && memcmp(start.data + 257, "ustar", 5) == 0 && start.data[99] == 0)
        return (struct signature){.refused = "a tar archive", .hint = "pipe it through `tar -xO`"};
    /* With no mark, UTF-16 shows in the zero half of an ASCII character. */
    if (start.size >= 2 && (start.data[0] == 0) != (start.data[1] == 0) &&
        (isprint(start.data[0] | start.data[1]) || isspace(start.data[0] | start.data[1])))
        return (struct signature){.encoding = start.data[0] ? "UTF-16LE" : "UTF-16BE"};
    return (struct signature){0};
}

static bool has_ending(struct slice name, const char *ending)
{
    size_t size = strlen(ending);
    return name.size >= size &&
           strncasecmp((const char *)name.data + name.size - size, ending, size) == 0;
}

static const struct input_format *format_by_name(const char *path)
{
    struct slice name = slice_of_text(path);
    if (has_ending(name, ".gz"))
        name.size -= strlen(".gz");
    for (size_t i = 0; i < ARRAY_COUNT(ENDINGS); i++) {
        if (has_ending(name, ENDINGS[i].ending))
            return ENDINGS[i].format;
    }
    return NULL;
}

static struct slice first_line(struct slice text)
{
    size_t size = 0;
    while (size < text.size && text.data[size] != '\n' && text.data[size] != '\r')
        size++;
    return slice_part(text, 0, size);
}

static bool is_json_value(struct slice line)
{
    struct json_scan scan = json_scan_value(line);
    return !scan.problem && text_trim(slice_from(line, scan.end)).size == 0;
}

/* As opposed to a title in brackets, or SQL Server's [name]. */
static bool starts_json_array(struct slice text)
{
    static const char *const words[] = {"[true", "[false", "[null", "[NaN", "[Infinity"};
    for (size_t i = 0; i < ARRAY_COUNT(words); i++) {
        if (slice_starts_with(text, slice_of_text(words[i])))
            return true;
    }
    return text.size < 2 || !isalpha(text.data[1]);
}

/* NULL if that takes more text. */
static const struct input_format *format_by_text(struct slice whole, bool ended,
                                                 const struct input_format *named)
{
    struct slice text = whole;
    if (slice_starts_with(text, BYTE_ORDER_MARK))
        text = slice_from(text, BYTE_ORDER_MARK.size);
    while (text.size > 0 && isspace(text.data[0]))
        text = slice_from(text, 1);
    bool is_all = ended || whole.size >= CSV_GUESS_BYTES;
    if (named == &INPUT_JSON || (text.size > 0 && text.data[0] == '{'))
        return &INPUT_JSON;
    if (!named && text.size > 0 && text.data[0] == '[' && starts_json_array(text))
        return &INPUT_JSON;
    struct slice line = first_line(text);
    if (line.size == text.size && !is_all)
        return NULL;
    if (named)
        return named;
    if (text.size == 0 || is_json_value(line) || memmem(text.data, text.size, "\n{\"", 3))
        return &INPUT_JSON;

    struct csv_dialect dialect = {.syntax.quote = '"'};
    csv_guess_dialect(whole, ended, ',', &dialect);
    if (dialect.is_delimited)
        return dialect.syntax.delimiter == '\t' ? &INPUT_TSV : &INPUT_CSV;
    size_t lines = 0;
    for (struct slice rest = text; rest.data; lines++)
        text_split(&rest, '\n');
    return is_all || lines > TELLING_LINES ? &INPUT_JSON : NULL;
}

static bool detect_text_format(struct input *input, const struct input_format **format,
                               struct error *err)
{
    const struct input_format *named = format_by_name(input->name);
    while ((*format = format_by_text(input_rest(input), input->ended, named)) == NULL) {
        if (!input_read(input, err))
            return false;
    }
    struct slice line = first_line(input_rest(input));
    if (memchr(line.data, 0, MIN(line.size, KIB)) == NULL)
        return true;
    error_set(err, ERROR_UNSUPPORTED, "the input is binary, but neither Avro nor Parquet");
    error_hint(err, "if it is text, name its encoding with --encoding");
    return false;
}

bool input_detect(struct input *input, const char *encoding, const struct input_format **format,
                  struct error *err)
{
    if (!read_signature(input, err))
        return false;
    if (slice_starts_with(input_rest(input), GZIP_MAGIC)) {
        source_use_gzip(&input->source);
        input_rewind(input);
        if (!read_signature(input, err))
            return false;
    }
    struct signature signature = find_signature(input_rest(input));
    if (signature.refused) {
        error_set(err, ERROR_UNSUPPORTED, "the input is %s", signature.refused);
        error_hint(err, "%s", signature.hint);
        return false;
    }
    if (signature.format && *format && signature.format != *format)
        return FAIL(err, ERROR_INVALID, "the input's format is %s, not %s", signature.format->name,
                    (*format)->name);
    *format = *format ? *format : signature.format;
    if (*format && (*format)->is_binary)
        return true;
    encoding = encoding ? encoding : signature.encoding;
    return (encoding == NULL || input_use_encoding(input, encoding, err)) &&
           (*format || detect_text_format(input, format, err));
}
