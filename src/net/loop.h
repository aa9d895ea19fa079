/* An event loop on a thread of its own. What lives on it needs no lock and must never block; other
 * threads reach it by mail. */
#pragma once

#include "base/error.h"
#include "base/list.h"

struct loop;
struct uv_loop_s;

/* Lies inside something that its sender has already counted, so the mailbox has no limit. */
struct mail {
    void (*deliver)(struct mail *mail); /* on the loop; may free the mail or send it again */
    struct list link;
};

/* Starts the thread. `name` shows in top and gdb. */
MUST_USE bool loop_open(const char *name, struct loop **out, struct error *err);

/* Mail is delivered in the order of sending. Any thread; takes a short lock. */
void loop_send(struct loop *loop, struct mail *mail);

/* Runs `run` on the loop and waits for it. Any thread but the loop's. */
void loop_call(struct loop *loop, void (*run)(void *argument), void *argument);

/* For handles and timers. Only on the loop. */
struct uv_loop_s *loop_uv(struct loop *loop);

/* Waits until every handle has closed, delivering mail meanwhile, and frees the loop. So whoever
 * expects mail keeps a handle active. Any thread but the loop's. */
void loop_close(struct loop *loop);
