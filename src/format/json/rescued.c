#include "format/json/rescued.h"

#include "format/json/escape.h"
#include "format/json/number.h"
#include "format/json/scan.h"

static void put_key(struct buf *path, const struct node *parent, struct slice key)
{
    uint8_t *to = buf_reserve(path, 1 + 2 * key.size);
    if (parent->parent)
        *to++ = '.';
    for (size_t i = 0; i < key.size; i++) {
        if (key.data[i] == '.' || key.data[i] == '[' || key.data[i] == '\\')
            *to++ = '\\';
        *to++ = key.data[i];
    }
    path->size = (size_t)(to - path->data);
}

/* Returns the node's column. The columns tell which element or entry is being read, so that the
 * decoder need not keep a path. */
static const struct column *put_path(struct buf *path, const struct column *root,
                                     const struct node *node)
{
    if (node->parent == NULL)
        return root;
    const struct column *parent = put_path(path, root, node->parent);
    const struct column *first = &parent->children[0];
    if (node->parent->type == TYPE_STRUCT) {
        put_key(path, node->parent, field_source(node->field));
    } else if (node->parent->type == TYPE_MAP) {
        put_key(path, node->parent, column_slice(first, first->length - 1));
    } else {
        size_t index = first->length - column_offset(parent, parent->length);
        buf_put_byte(path, '[');
        uint8_t *end = number_put_long(buf_reserve(path, NUMBER_ROOM), (int64_t)index);
        path->size = (size_t)(end - path->data);
        buf_put_byte(path, ']');
    }
    return &parent->children[node->column];
}

void rescued_add(struct rescued_writer *writer, const struct column *root, const struct node *node,
                 struct slice key, struct slice value)
{
    writer->path.size = 0;
    put_path(&writer->path, root, node);
    if (key.data)
        put_key(&writer->path, node, key);
    buf_put_byte(&writer->text, writer->text.size == 0 ? '{' : ',');
    json_put_string(&writer->text, buf_slice(&writer->path));
    buf_put_byte(&writer->text, ':');
    buf_put_slice(&writer->text, value);
}

struct slice rescued_finish(struct rescued_writer *writer)
{
    if (writer->text.size == 0)
        return SLICE_NULL;
    buf_put_byte(&writer->text, '}');
    return buf_slice(&writer->text);
}

void rescued_writer_free(struct rescued_writer *writer)
{
    buf_free(&writer->text);
    buf_free(&writer->path);
}

/* Skips one byte of punctuation and takes the value after it. */
static bool take_value(struct slice *rest, struct slice *value)
{
    if (rest->size == 0)
        return false;
    struct json_scan scan = json_scan_value(slice_from(*rest, 1));
    *value = slice_part(*rest, 1 + scan.start, scan.end - scan.start);
    *rest = slice_from(*rest, 1 + scan.end);
    return scan.problem == NULL;
}

static void keep_last_key(struct buf *path)
{
    size_t size = 0;
    for (size_t i = 0; i < path->size; i++) {
        if (path->data[i] == '.') {
            size = 0;
            continue;
        }
        i += path->data[i] == '\\' && i + 1 < path->size;
        path->data[size++] = path->data[i];
    }
    path->size = size;
}

bool rescued_next(struct slice *rest, struct buf *key, struct slice *value)
{
    struct slice path;
    if (!take_value(rest, &path) || path.data[0] != '"' || !take_value(rest, value))
        return false;
    if (key) {
        key->size = 0;
        escape_read_string(path.data, key);
        keep_last_key(key);
    }
    return true;
}
