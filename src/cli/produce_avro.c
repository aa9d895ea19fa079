/* Avro container files, whose records go in as they are. */
#include "cli/produce_input.h"

#include "format/avro/container_reader.h"

static bool read_bytes(void *context, uint8_t *to, size_t size, size_t *got, struct error *err)
{
    struct source *source = context;
    for (*got = 0; *got == 0 && !source->ended;) {
        if (!source_read(source, to, size, got, err))
            return false;
    }
    return true;
}

static bool open_reader(struct input *input, struct error *err)
{
    struct avro_reader *reader;
    input_rewind(input);
    input->source.keeps = false;
    input->line = 0;
    if (!avro_reader_open(read_bytes, &input->source, &reader, err))
        return false;
    input->reader = reader;
    input->schema_text = avro_reader_schema_text(reader);
    input->schema = avro_reader_schema(reader);
    return true;
}

static enum input_result next_record(struct input *input, struct input_record *out,
                                     struct error *err)
{
    if (!avro_reader_next(input->reader, &out->value, err))
        return INPUT_FAILED;
    out->line = ++input->record_count;
    return out->value.data ? INPUT_RECORD : INPUT_END;
}

static void close_reader(struct input *input)
{
    avro_reader_close(input->reader);
}

const struct input_format INPUT_AVRO = {"avro", next_record, open_reader, close_reader, true};
