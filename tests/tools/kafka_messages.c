/* Prints the tables of every Kafka API as JSON, to be compared with Kafka's own definitions. */
#include "protocol/kafka/apis.h"

#include <jansson.h>

static json_t *describe(const struct kafka_field *fields)
{
    static const char *const types[] = {
        [KAFKA_BOOL] = "bool",     [KAFKA_INT8] = "int8",   [KAFKA_INT16] = "int16",
        [KAFKA_INT32] = "int32",   [KAFKA_INT64] = "int64", [KAFKA_UUID] = "uuid",
        [KAFKA_STRING] = "string", [KAFKA_BYTES] = "bytes", [KAFKA_STRUCT] = "struct",
    };
    json_t *list = json_array();
    for (const struct kafka_field *field = fields; field && field->name; field++) {
        json_t *tag = field->tagged ? json_integer(field->tag) : json_null();
        json_t *nullable = field->nullable ? json_integer(field->nullable_since) : json_null();
        json_array_append_new(list,
                              json_pack("{ss ss sb si si so so sI so}", "name", field->name, "type",
                                        types[field->type], "array", field->array, "since",
                                        field->since, "before", field->before, "nullable_since",
                                        nullable, "tag", tag, "preset", (json_int_t)field->preset,
                                        "fields", describe(field->fields)));
    }
    return list;
}

int main(void)
{
    json_t *list = json_array();
    for (size_t i = 0; i < API_COUNT; i++) {
        const struct kafka_api *api = APIS[i];
        json_array_append_new(
            list, json_pack("{ss si si si si so so}", "name", api->name, "key", api->key, "min",
                            api->version_min, "max", api->version_max, "flexible_since",
                            api->flexible_since, "Request", describe(api->request.fields),
                            "Response", describe(api->response.fields)));
    }
    int status = json_dumpf(list, stdout, 0);
    json_decref(list);
    return status == 0 ? 0 : 1;
}
