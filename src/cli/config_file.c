#include "cli/config_file.h"

#include <errno.h>
#include <stdio.h>
#include <yaml.h>

/* Events are read one by one, since libyaml's documents would keep a repeated key in silence. */
struct config_reader {
    yaml_parser_t parser;
    struct slice source;
    struct arena *arena;

    /* The last event. */
    yaml_event_type_t type;
    size_t line;
    const char *text; /* of a scalar; NULL for YAML's null */
};

static size_t line_of_offset(struct slice source, size_t offset)
{
    size_t line = 1;
    for (size_t i = 0; i < MIN(offset, source.size); i++)
        line += source.data[i] == '\n';
    return line;
}

static bool is_null(const yaml_event_t *scalar)
{
    const char *text = (const char *)scalar->data.scalar.value;
    return scalar->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
           (text[0] == 0 || strcmp(text, "~") == 0 || strcasecmp(text, "null") == 0);
}

static bool advance(struct config_reader *reader, struct error *err)
{
    yaml_parser_t *parser = &reader->parser;
    yaml_event_t event;
    if (!yaml_parser_parse(parser, &event)) {
        reader->line = parser->error == YAML_READER_ERROR
                           ? line_of_offset(reader->source, parser->problem_offset)
                           : parser->problem_mark.line + 1;
        return FAIL(err, ERROR_INVALID, "this is not YAML: %s",
                    parser->problem ? parser->problem : "out of memory");
    }
    reader->type = event.type;
    reader->line = event.start_mark.line + 1;
    reader->text = NULL;
    bool ok = true;
    if (event.type == YAML_SCALAR_EVENT && !is_null(&event)) {
        struct slice text = slice_of(event.data.scalar.value, event.data.scalar.length);
        reader->text = arena_text(reader->arena, text);
        if (strlen(reader->text) != text.size)
            ok = FAIL(err, ERROR_INVALID, "a key or a value holds a NUL");
    }
    yaml_event_delete(&event);
    return ok;
}

static bool read_entry(struct config_reader *reader, config_entries *out, struct error *err)
{
    struct config_entry entry = {.key = reader->text, .line = reader->line};
    if (entry.key == NULL)
        return FAIL(err, ERROR_INVALID, "a key must be a word");
    for (size_t i = 0; i < out->count; i++)
        if (strcmp(out->items[i].key, entry.key) == 0)
            return FAIL(err, ERROR_INVALID, "\"%s\" is already set on line %zu", entry.key,
                        out->items[i].line);
    if (!advance(reader, err))
        return false;
    if (reader->text == NULL) {
        reader->line = entry.line;
        error_set(err, ERROR_INVALID, "\"%s\" needs a single value", entry.key);
        if (reader->type != YAML_SCALAR_EVENT)
            error_hint(err, "write keys out in full, as in `wal.max.bytes: 2G`, and put a value "
                            "that starts with [ or * in quotes");
        return false;
    }
    entry.value = reader->text;
    VEC_PUSH(out, entry);
    return true;
}

static bool read_document(struct config_reader *reader, config_entries *out, struct error *err)
{
    if (!advance(reader, err))
        return false;
    if (reader->type == YAML_SCALAR_EVENT && reader->text == NULL)
        return true;
    if (reader->type != YAML_MAPPING_START_EVENT)
        return FAIL(err, ERROR_INVALID, "the config must be lines of `key: value`");
    while (advance(reader, err)) {
        if (reader->type == YAML_MAPPING_END_EVENT)
            return true;
        if (!read_entry(reader, out, err))
            break;
    }
    return false;
}

static bool read_stream(struct config_reader *reader, config_entries *out, struct error *err)
{
    bool seen_document = false;
    while (advance(reader, err)) {
        if (reader->type == YAML_STREAM_END_EVENT)
            return true;
        if (reader->type != YAML_DOCUMENT_START_EVENT)
            continue;
        if (seen_document)
            return FAIL(err, ERROR_INVALID, "the config must be one YAML document");
        seen_document = true;
        if (!read_document(reader, out, err))
            break;
    }
    return false;
}

bool config_file_parse(const char *path, struct slice text, struct arena *arena,
                       config_entries *out, struct error *err)
{
    struct config_reader reader = {.source = text, .arena = arena};
    bool initialized = yaml_parser_initialize(&reader.parser);
    ASSERT(initialized);
    yaml_parser_set_input_string(&reader.parser, text.data, text.size);
    bool ok = read_stream(&reader, out, err);
    if (!ok)
        error_wrap(err, "%s:%zu", path, reader.line);
    yaml_parser_delete(&reader.parser);
    return ok;
}

bool config_file_read(const char *path, struct arena *arena, config_entries *out, struct error *err)
{
    FILE *file = fopen(path, "rbe");
    if (file == NULL)
        return FAIL_SYSTEM(err, errno, "opening the config \"%s\"", path);
    uint8_t *text = mem_alloc(CONFIG_FILE_BYTES_MAX + 1);
    size_t size = fread(text, 1, CONFIG_FILE_BYTES_MAX + 1, file);
    bool ok;
    if (ferror(file))
        ok = FAIL_SYSTEM(err, errno, "reading the config \"%s\"", path);
    else if (size > CONFIG_FILE_BYTES_MAX)
        ok = FAIL(err, ERROR_INVALID, "the config \"%s\" is larger than %zu KiB", path,
                  CONFIG_FILE_BYTES_MAX / KIB);
    else
        ok = config_file_parse(path, slice_of(text, size), arena, out, err);
    free(text);
    fclose(file);
    return ok;
}
