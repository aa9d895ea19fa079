#include "net/loop.h"

#include "base/thread.h"

#include <semaphore.h>
#include <stdlib.h>
#include <uv.h>

struct loop {
    uv_loop_t uv;
    uv_async_t bell;
    pthread_t thread;

    pthread_mutex_t lock;
    struct list mailbox;
};

static void deliver_mail(uv_async_t *bell)
{
    struct loop *loop = bell->data;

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
    int failure = uv_loop_init(&loop->uv);
    if (failure != 0) {
        free(loop);
        return FAIL_SYSTEM(err, -failure, "cannot start an event loop");
    }
    /* It shares a descriptor that the loop has opened already, so it cannot fail. */
    failure = uv_async_init(&loop->uv, &loop->bell, deliver_mail);
    ASSERT(failure == 0);
    loop->bell.data = loop;
    pthread_mutex_init(&loop->lock, NULL);
    list_init(&loop->mailbox);
    loop->thread = thread_start(name, run_loop, loop);
    *out = loop;
    return true;
}

void loop_send(struct loop *loop, struct mail *mail)
{
    /* The bell rings under the lock, because this mail may be the last thing that the loop waits
     * for before it is freed. */
    pthread_mutex_lock(&loop->lock);
    if (list_empty(&loop->mailbox))
        uv_async_send(&loop->bell);
    list_append(&loop->mailbox, &mail->link);
    pthread_mutex_unlock(&loop->lock);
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
    int failure = uv_loop_close(&loop->uv);
    ASSERT(failure == 0);
    pthread_mutex_destroy(&loop->lock);
    free(loop);
}
