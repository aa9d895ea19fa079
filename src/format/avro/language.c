#include "format/avro/language.h"

#include "format/avro/codec.h"
#include "format/avro/json.h"

const struct language AVRO_LANGUAGE = {
    .name = "AVRO",
    .encoder_version = 1,
    .parse = avro_parse,
    .free = avro_free,
    .print = avro_print,
    .compare = avro_compare,
    .outline = avro_outline,
    .codec_open = avro_codec_open,
    .codec_close = avro_codec_close,
    .decode = avro_decode,
    .encode = avro_encode,
    .to_json = avro_to_json,
    .from_json = avro_from_json,
};
