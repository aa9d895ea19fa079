#include "support/test.h"

#include "net/address.h"

#include <unistd.h>

static void test_endpoints_are_written_as_they_were_read(void **state)
{
    static const char *const texts[] = {"127.0.0.1:0", "[::1]:65535", "kafka.example:9092"};
    for (size_t i = 0; i < ARRAY_COUNT(texts); i++) {
        struct endpoint endpoint;
        struct error err;
        char text[ADDRESS_TEXT_BYTES];
        assert_ok(endpoint_parse(texts[i], &endpoint, &err), &err);
        assert_null(strchr(endpoint.host, '['));
        endpoint_format(&endpoint, text);
        assert_string_equal(text, texts[i]);
    }
}

static void test_bad_endpoints_are_refused_with_the_cause(void **state)
{
    static const char *const cases[][2] = {
        {"localhost", "no port"}, {"[::1]", "no port"},        {":80", "no host"},
        {"[]:80", "no host"},     {"a:65536", "0 to 65535"},   {"a:", "0 to 65535"},
        {"::1:80", "brackets"},   {"http://a:80", "is a URL"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct endpoint endpoint;
        struct error err;
        assert_refused(endpoint_parse(cases[i][0], &endpoint, &err), &err, ERROR_INVALID,
                       cases[i][1]);
    }
}

static void test_only_loopback_addresses_are_loopback(void **state)
{
    static const struct {
        const char *text;
        bool loopback;
    } cases[] = {
        {"127.0.0.1:1", true},
        {"127.9.9.9:1", true},
        {"localhost:1", true},
        {"[::1]:1", true},
        {"[::ffff:127.0.0.1]:1", true},
        {"0.0.0.0:1", false},
        {"[::]:1", false},
        {"192.0.2.127:1", false},
        {"[127::1]:1", false},
        {"[::ffff:192.0.2.1]:1", false},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct address address;
        struct error err;
        assert_ok(address_parse(cases[i].text, &address, &err), &err);
        assert_int_equal(address_is_loopback(&address), cases[i].loopback);
    }
}

static void test_a_port_is_refused_while_in_use_and_free_at_once_afterwards(void **state)
{
    struct address address;
    struct error err;
    int listener = -1;
    int client = -1;
    assert_ok(address_parse("127.0.0.1:0", &address, &err), &err);
    assert_ok(address_listen(&address, &listener, &err), &err);
    assert_refused(address_listen(&address, &client, &err), &err, ERROR_EXISTS, "is in use");

    struct endpoint endpoint = address_endpoint(&address);
    assert_ok(endpoint_connect(&endpoint, 10000, &client, &err), &err);
    close(accept(listener, NULL, NULL)); /* the side that closes first keeps the port a while */
    close(client);
    close(listener);
    assert_ok(address_listen(&address, &listener, &err), &err);
    close(listener);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_endpoints_are_written_as_they_were_read),
        cmocka_unit_test(test_bad_endpoints_are_refused_with_the_cause),
        cmocka_unit_test(test_only_loopback_addresses_are_loopback),
        cmocka_unit_test(test_a_port_is_refused_while_in_use_and_free_at_once_afterwards),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
