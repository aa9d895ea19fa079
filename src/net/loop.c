#include "net/loop.h"

#include "base/thread.h"

#include <errno.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>
#include <uv.h>

struct loop {
    uv_loop_t uv;
    pthread_t thread;

    /* Not a uv_async_t: before libuv 1.45 the loop spins until the sender's system call has
     * returned, and on a busy machine waking the loop is what takes the sender's processor away. */
    int bell_fd;
    uv_poll_t bell;
    atomic_int ringers; /* senders that have yet to ring */

    pthread_mutex_t lock;
    struct list mailbox;
};

static void deliver_mail(uv_poll_t *bell, int status, int events)
{
    struct loop *loop = bell->data;
    eventfd_t rings;
    eventfd_read(loop->bell_fd, &rings);

    /* Only what is there now, so that a stream of mail cannot starve the sockets. */
    struct list taken;
    pthread_mutex_lock(&loop->lock);
    list_append(&loop->mailbox, &taken);
    list_remove(&loop->mailbox);
    pthread_mutex_unlock(&loop->lock);

    while (!list_empty(&taken)) {
        struct mail *mail = CONTAINER_OF(taken.next, struct mail, link);
        list_remove(&mail->link);
        mail->deliver(mail);
    }
}

static void *run_loop(void *argument)
{
    struct loop *loop = argument;
    uv_run(&loop->uv, UV_RUN_DEFAULT);
    uv_close((uv_handle_t *)&loop->bell, NULL);
    uv_run(&loop->uv, UV_RUN_DEFAULT);
    return NULL;
}

bool loop_open(const char *name, struct loop **out, struct error *err)
{
    struct loop *loop = mem_zeroed(1, sizeof *loop);
    loop->bell_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    int failure = loop->bell_fd < 0 ? errno : -uv_loop_init(&loop->uv);
    if (failure != 0) {
        if (loop->bell_fd >= 0)
            close(loop->bell_fd);
        free(loop);
        return FAIL_SYSTEM(err, failure, "cannot start an event loop");
    }
    failure = uv_poll_init(&loop->uv, &loop->bell, loop->bell_fd);
    ASSERT(failure == 0);
    uv_poll_start(&loop->bell, UV_READABLE, deliver_mail);
    loop->bell.data = loop;
    pthread_mutex_init(&loop->lock, NULL);
    list_init(&loop->mailbox);
    loop->thread = thread_start(name, run_loop, loop);
    *out = loop;
    return true;
}

void loop_send(struct loop *loop, struct mail *mail)
{
    pthread_mutex_lock(&loop->lock);
    bool must_ring = list_empty(&loop->mailbox);
    if (must_ring)
        atomic_fetch_add(&loop->ringers, 1);
    list_append(&loop->mailbox, &mail->link);
    pthread_mutex_unlock(&loop->lock);
    if (must_ring) {
        eventfd_write(loop->bell_fd, 1);
        atomic_fetch_sub(&loop->ringers, 1);
    }
}

struct call {
    struct mail mail;
    void (*run)(void *argument);
    void *argument;
    sem_t done;
};

static void deliver_call(struct mail *mail)
{
    struct call *call = CONTAINER_OF(mail, struct call, mail);
    call->run(call->argument);
    sem_post(&call->done);
}

void loop_call(struct loop *loop, void (*run)(void *argument), void *argument)
{
    struct call call = {.mail.deliver = deliver_call, .run = run, .argument = argument};
    sem_init(&call.done, 0, 0);
    loop_send(loop, &call.mail);
    while (sem_wait(&call.done) != 0)
        continue; /* a signal interrupted it */
    sem_destroy(&call.done);
}

struct uv_loop_s *loop_uv(struct loop *loop)
{
    return &loop->uv;
}

static void let_end(void *argument)
{
    struct loop *loop = argument;
    uv_unref((uv_handle_t *)&loop->bell);
}

void loop_close(struct loop *loop)
{
    if (loop == NULL)
        return;
    loop_call(loop, let_end, loop);
    pthread_join(loop->thread, NULL);
    ASSERT(list_empty(&loop->mailbox));
    while (atomic_load(&loop->ringers) > 0)
        sched_yield(); /* the last mail can be delivered before its sender has returned */
    close(loop->bell_fd);
    int failure = uv_loop_close(&loop->uv);
    ASSERT(failure == 0);
    pthread_mutex_destroy(&loop->lock);
    free(loop);
}
