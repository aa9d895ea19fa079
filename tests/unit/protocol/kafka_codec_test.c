#include "support/test.h"

#include "protocol/kafka/apis.h"
#include "protocol/kafka/describe.h"
#include "protocol/kafka/field.h"

/* A message with every kind of field, since the real ones leave some out. */
struct inner {
    int8_t small;
};

static const struct kafka_field inner[] = {
    FIELD(inner, small),
    {0},
};

struct sample {
    struct slice name;
    int32_t later;
    KAFKA_ARRAY(int16_t) numbers;
    struct inner *maybe;
    struct slice blob;
    int64_t tagged_number;
    struct uuid tagged_id;
    KAFKA_ARRAY(struct inner) tagged_list;
};

static const struct kafka_field sample[] = {
    FIELD(sample, name, NULLABLE(1)),
    FIELD(sample, later, .since = 1, .preset = -7),
    ARRAY(sample, numbers),
    STRUCT(sample, maybe, inner, .since = 1, NULLABLE(1)),
    BYTES(sample, blob),
    FIELD(sample, tagged_number, .since = 1, TAG(0), .preset = -1),
    FIELD(sample, tagged_id, .since = 1, TAG(3)),
    STRUCTS(sample, tagged_list, inner, .since = 1, TAG(200)),
    {0},
};

static const struct kafka_api SAMPLE = {"Sample",        99,   0,    1, 1, MESSAGE(sample),
                                        MESSAGE(sample), NULL, false};

struct maker {
    struct random *random;
    struct arena *arena;
    int16_t version;
};

static void make_struct(struct maker *maker, const struct kafka_field *fields, uint8_t *to);

static bool makes_null(struct maker *maker, const struct kafka_field *field)
{
    return (field->tagged || field_nullable(field, maker->version)) &&
           random_below(maker->random, 3) == 0;
}

static void fill(struct maker *maker, uint8_t *to, size_t size)
{
    for (size_t i = 0; i < size; i++)
        to[i] = (uint8_t)random_next(maker->random);
}

static void make_value(struct maker *maker, const struct kafka_field *field, uint8_t *to)
{
    if (field->type == KAFKA_STRUCT) {
        make_struct(maker, field->fields, to);
    } else if (field->type == KAFKA_STRING || field->type == KAFKA_BYTES) {
        size_t size = random_below(maker->random, random_below(maker->random, 8) ? 9 : 3000);
        uint8_t *data = arena_alloc(maker->arena, size, 1);
        fill(maker, data, size);
        *(struct slice *)(void *)to = slice_of(data, size);
    } else {
        fill(maker, to, field->size);
        if (field->type == KAFKA_BOOL)
            *to &= 1;
    }
}

static void make_struct(struct maker *maker, const struct kafka_field *fields, uint8_t *to)
{
    for (const struct kafka_field *field = fields; field->name; field++) {
        uint8_t *member = to + field->offset;
        if (!field_present(field, maker->version) || makes_null(maker, field)) {
            if (field_is_number(field))
                memcpy(member, &field->preset, field->size);
        } else if (field->array || field->type == KAFKA_STRUCT) {
            struct any_array array = {.count = field->array ? random_below(maker->random, 4) : 1};
            array.items = arena_alloc(maker->arena, array.count, field->size);
            for (size_t i = 0; i < array.count; i++)
                make_value(maker, field, array.items + i * field->size);
            memcpy(member, &array, field->array ? sizeof array : sizeof array.items);
        } else {
            make_value(maker, field, member);
        }
    }
}

static void compare_structs(const struct kafka_field *fields, const uint8_t *a, const uint8_t *b);

static void compare_values(const struct kafka_field *field, const void *a, const void *b)
{
    if (field->type == KAFKA_STRUCT)
        compare_structs(field->fields, a, b);
    else if (field->type == KAFKA_STRING || field->type == KAFKA_BYTES)
        assert_slice_equal(*(const struct slice *)a, *(const struct slice *)b);
    else
        assert_memory_equal(a, b, field->size);
}

static void compare_structs(const struct kafka_field *fields, const uint8_t *a, const uint8_t *b)
{
    for (const struct kafka_field *field = fields; field->name; field++) {
        if (!field->array && field->type != KAFKA_STRUCT) {
            compare_values(field, a + field->offset, b + field->offset);
            continue;
        }
        struct any_array left = {.count = 1};
        struct any_array right = {.count = 1};
        size_t size = field->array ? sizeof left : sizeof left.items;
        memcpy(&left, a + field->offset, size);
        memcpy(&right, b + field->offset, size);
        assert_int_equal(left.items == NULL, right.items == NULL);
        assert_int_equal(left.count, right.count);
        for (size_t i = 0; left.items && right.items && i < left.count; i++)
            compare_values(field, left.items + i * field->size, right.items + i * field->size);
    }
}

struct subject {
    const struct kafka_api *api;
    int16_t version;
    bool is_request;
};

static const struct kafka_message *message_of(struct subject subject)
{
    return subject.is_request ? &subject.api->request : &subject.api->response;
}

/* The frame without its size. */
static struct slice encode(struct subject subject, const void *body, struct arena *arena)
{
    struct kafka_header header = {subject.api->key, subject.version, 5, SLICE_LITERAL("c")};
    struct kafka_frame frame = {0};
    struct error err;
    assert_ok((subject.is_request ? kafka_encode_request
                                  : kafka_encode_response)(subject.api, header, body, &frame, &err),
              &err);
    size_t count;
    struct slice *parts = kafka_frame_parts(&frame, arena, &count);
    struct buf joined = {0};
    for (size_t i = 0; i < count; i++)
        buf_put_slice(&joined, parts[i]);
    struct slice bytes = arena_copy(arena, buf_slice(&joined));
    assert_int_equal(load_be32(bytes.data), bytes.size - 4);
    buf_free(&joined);
    kafka_frame_free(&frame);
    return slice_from(bytes, 4);
}

static bool decode(struct subject subject, struct reader *r, struct arena *arena, void **out,
                   struct error *err)
{
    struct kafka_decoding how = {subject.api, subject.version, arena, MIB};
    if (subject.is_request)
        kafka_read_header(r);
    else
        reader_be32(r);
    return (subject.is_request ? kafka_decode_request : kafka_decode_response)(&how, r, out, err);
}

typedef void property(struct subject subject, const void *body, struct maker *maker);

static void for_random_messages(property *check)
{
    struct random random = test_random();
    for (size_t i = 0; i <= API_COUNT; i++) {
        const struct kafka_api *api = i < API_COUNT ? APIS[i] : &SAMPLE;
        for (int16_t version = api->version_min; version <= api->version_max; version++) {
            for (int round = 0; round < 40; round++) {
                struct subject subject = {api, version, round % 2 == 0};
                struct arena arena = {0};
                struct maker maker = {&random, &arena, version};
                uint8_t *body = arena_alloc(&arena, 1, message_of(subject)->size);
                make_struct(&maker, message_of(subject)->fields, body);
                check(subject, body, &maker);
                arena_free(&arena);
            }
        }
    }
}

static void round_trips(struct subject subject, const void *body, struct maker *maker)
{
    struct reader r = reader_of(encode(subject, body, maker->arena));
    void *decoded;
    struct error err;
    assert_ok(decode(subject, &r, maker->arena, &decoded, &err), &err);
    assert_true(reader_finished(&r));
    compare_structs(message_of(subject)->fields, body, decoded);
}

static void test_every_message_round_trips_in_every_version(void **state)
{
    for_random_messages(round_trips);
}

static void survives_damage(struct subject subject, const void *body, struct maker *maker)
{
    static const uint8_t edges[] = {0, 1, 0x7f, 0x80, 0xff};
    struct slice bytes = encode(subject, body, maker->arena);
    for (int round = 0; round < 20; round++) {
        bool cut = round % 4 == 0;
        size_t size = cut ? 1 + random_below(maker->random, bytes.size - 1) : bytes.size;
        uint8_t *copy = mem_copy(bytes.data, size); /* exact, so that the sanitizer sees its end */
        for (int i = 0; !cut && i < round % 4; i++)
            copy[random_below(maker->random, MIN(size, 200))] =
                edges[random_below(maker->random, sizeof edges)];

        struct arena arena = {0};
        struct reader r = reader_of(slice_of(copy, size));
        void *decoded;
        struct error err = {0};
        bool ok = decode(subject, &r, &arena, &decoded, &err);
        if (cut)
            assert_true(!ok || r.failed);
        else if (ok && !r.failed)
            round_trips(subject, decoded, maker);
        assert_true(ok || err.message[0] != 0);
        arena_free(&arena);
        free(copy);
    }
}

static void test_damaged_messages_are_refused_or_mean_something(void **state)
{
    for_random_messages(survives_damage);
}

static void test_both_layouts_have_the_documented_bytes(void **state)
{
    struct arena arena = {0};
    int16_t numbers[] = {1, -2};
    struct inner nested = {9};
    struct sample body = {
        .later = 258,
        .numbers = {numbers, 2},
        .maybe = &nested,
        .blob = SLICE_LITERAL("xy"),
        .tagged_number = -1,
        .tagged_list = {&nested, 1},
    };
    assert_slice_equal(encode((struct subject){&SAMPLE, 0, false}, &body, &arena),
                       SLICE_LITERAL("\0\0\0\5"
                                     "\0\0"
                                     "\0\0\0\2\0\1\xff\xfe"
                                     "\0\0\0\2xy"));
    assert_slice_equal(encode((struct subject){&SAMPLE, 1, false}, &body, &arena),
                       SLICE_LITERAL("\0\0\0\5\0"
                                     "\0"
                                     "\0\0\1\2"
                                     "\3\0\1\xff\xfe"
                                     "\1\x09\0"
                                     "\3xy"
                                     "\1\xc8\1\3\2\x09\0"));
    arena_free(&arena);
}

static bool decode_sample(int16_t version, struct slice bytes, size_t bytes_max, struct sample *out,
                          struct error *err)
{
    struct arena arena = {0};
    struct reader r = reader_of(bytes);
    struct kafka_decoding how = {&SAMPLE, version, &arena, bytes_max};
    void *decoded;
    bool ok = kafka_decode_response(&how, &r, &decoded, err);
    *out = *(struct sample *)decoded;
    assert_true(arena.bytes <= 4 * KIB);
    arena_free(&arena);
    return ok;
}

static void test_unknown_tags_are_skipped(void **state)
{
    struct sample body;
    struct error err;
    struct slice bytes = SLICE_LITERAL("\1\7\2ab"
                                       "\0\0\0\0\0\1\xff\1"
                                       "\2\0\x08\0\0\0\0\0\0\0\x2a\x09\3xyz");
    assert_ok(decode_sample(1, bytes, MIB, &body, &err), &err);
    assert_int_equal(body.tagged_number, 42);
}

static void test_refusals_name_the_field_and_allocate_nothing(void **state)
{
    struct sample body;
    struct error err;
    assert_refused(decode_sample(0, SLICE_LITERAL("\xff\xff"), MIB, &body, &err), &err,
                   ERROR_INVALID, "field name is null");
    assert_refused(
        decode_sample(0, SLICE_LITERAL("\0\0\x7f\xff\xff\xff\0\1"), SIZE_MAX, &body, &err), &err,
        ERROR_INVALID, "field numbers has a length of 2147483647");
    assert_refused(decode_sample(0, SLICE_LITERAL("\0\0\0\0\0\2\0\1\0\2"), 3, &body, &err), &err,
                   ERROR_TOO_LARGE, "field numbers");
}

static void test_a_string_that_does_not_fit_is_not_written(void **state)
{
    static const uint8_t text[KAFKA_STRING_BYTES_MAX + 1];
    struct sample body = {.name = slice_of(text, sizeof text)};
    struct kafka_frame frame = {0};
    struct error err;
    assert_refused(kafka_encode_response(&SAMPLE, (struct kafka_header){0}, &body, &frame, &err),
                   &err, ERROR_TOO_LARGE, "field name");
    kafka_frame_free(&frame);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_message_round_trips_in_every_version),
        cmocka_unit_test(test_damaged_messages_are_refused_or_mean_something),
        cmocka_unit_test(test_both_layouts_have_the_documented_bytes),
        cmocka_unit_test(test_unknown_tags_are_skipped),
        cmocka_unit_test(test_refusals_name_the_field_and_allocate_nothing),
        cmocka_unit_test(test_a_string_that_does_not_fit_is_not_written),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
