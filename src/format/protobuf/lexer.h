/* The tokens of .proto text. Failure sticks, and every later token is the end, so the parser reads
 * straight down and checks once. */
#pragma once

#include "format/protobuf/model.h"

enum token_kind {
    TOKEN_END,
    TOKEN_NAME,
    TOKEN_NUMBER,
    TOKEN_STRING, /* with its quotes */
    TOKEN_SYMBOL,
};

struct lexer {
    struct proto_schema *schema;
    struct proto_file *file;
    struct error *err;
    bool failed;

    enum token_kind kind; /* these three describe the next token */
    struct slice token;
    struct proto_place place;

    struct slice rest; /* after it */
    struct proto_place rest_place;
};

struct lexer lexer_of(struct proto_schema *schema, struct proto_file *file, struct slice text,
                      struct error *err);
void lexer_advance(struct lexer *lexer);

void lexer_fail(struct lexer *lexer, struct proto_place place, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Fails with "expected WHAT", and says what is there. */
void lexer_unexpected(struct lexer *lexer, const char *what);

/* For a name or a symbol: whether it is next, or after the next; taking it if it is; or failing. */
bool lexer_at(const struct lexer *lexer, const char *token);
bool lexer_second_is(const struct lexer *lexer, const char *token);
bool lexer_accept(struct lexer *lexer, const char *token);
void lexer_expect(struct lexer *lexer, const char *token);

/* False once `closer` was taken, or after a failure. */
bool lexer_until(struct lexer *lexer, const char *closer);

/* These give text in the schema's arena, which is empty after a failure. */
const char *lexer_name(struct lexer *lexer, const char *what);
const char *lexer_dotted_name(struct lexer *lexer, const char *what); /* may start with a dot */
struct slice lexer_string(struct lexer *lexer);                       /* adjacent ones joined */

/* With an optional minus sign, and within 33 bits. */
int64_t lexer_integer(struct lexer *lexer, const char *what);

bool lexer_is_name(struct slice text);

/* Appends the bytes that the inside of a string stands for. False for an unknown escape. */
MUST_USE bool lexer_unescape(struct slice text, struct buf *out);

/* The reverse. Bytes past ASCII stay as they are only if `keep_text` and all is UTF-8. */
void lexer_escape(struct slice bytes, bool keep_text, struct buf *out);
