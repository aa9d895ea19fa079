/* From messages to a socket, with no copy. */
#include "net/tcp_private.h"

#include <errno.h>

#define PARTS_PER_WRITE 256

static struct tcp_message *message_at(struct list *link)
{
    return CONTAINER_OF(link, struct tcp_message, link);
}

static size_t gather(struct tcp_connection *connection, struct iovec parts[PARTS_PER_WRITE])
{
    size_t count = 0;
    struct list *head = &connection->output;
    for (struct list *link = head->next; link != head && count < PARTS_PER_WRITE;
         link = link->next) {
        const struct tcp_message *message = message_at(link);
        for (size_t i = 0; i < message->part_count && count < PARTS_PER_WRITE; i++)
            parts[count++] = (struct iovec){(void *)message->parts[i].data, message->parts[i].size};
    }
    return count;
}

/* Returns whether that was all of the output. */
static bool use_up(struct tcp_connection *connection, size_t written)
{
    connection->written_bytes += written;
    struct list *head = &connection->output;
    for (struct list *link = head->next; link != head; link = link->next) {
        struct tcp_message *message = message_at(link);
        for (; message->part_count > 0; message->parts++, message->part_count--) {
            if (written < message->parts->size) {
                *message->parts = slice_from(*message->parts, written);
                return false;
            }
            written -= message->parts->size;
        }
    }
    return true;
}

/* Once a turn of the loop, so that a fast reader of large messages shares it with the others. */
void tcp_write(struct tcp_connection *connection)
{
    struct iovec parts[PARTS_PER_WRITE];
    struct msghdr header = {.msg_iov = parts, .msg_iovlen = gather(connection, parts)};
    ssize_t written = header.msg_iovlen > 0 ? sendmsg(connection->fd, &header, MSG_NOSIGNAL) : 0;
    if (written < 0 && errno != EAGAIN && errno != EINTR) {
        tcp_close(connection, NULL);
        return;
    }
    tcp_watch(connection, UV_WRITABLE, !use_up(connection, (size_t)MAX(written, 0)));
}

void tcp_finish_messages(struct tcp_connection *connection)
{
    while (!list_empty(&connection->output)) {
        struct tcp_message *message = message_at(connection->output.next);
        if (message->part_count > 0 && connection->state == TCP_OPEN)
            return;
        list_remove(&message->link);
        message->done(message);
    }
}

void tcp_send(struct tcp_connection *connection, struct tcp_message *message)
{
    if (list_empty(&connection->output))
        tcp_note_progress(connection); /* the wait so far was not the client's doing */
    list_append(&connection->output, &message->link);
    tcp_make_due(connection);
}
