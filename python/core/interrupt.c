/* Python's handler of SIGINT only sets a flag, which the main thread sees once it runs Python again. So while
 * that thread is in a run, a handler of ours stands in front and cancels the run. */
#include "core.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>

static unsigned long main_thread;
static struct sigaction usual;
static WeftRequest *_Atomic watched;
static atomic_int handlers_running;
static atomic_bool has_come;

static void on_interrupt(int number, siginfo_t *info, void *context) {
    handlers_running++;
    if (usual.sa_flags & SA_SIGINFO)
        usual.sa_sigaction(number, info, context);
    else
        usual.sa_handler(number);
    WeftRequest *request = watched;
    if (request) {
        has_come = true;
        weft_request_cancel(request);
    }
    handlers_running--;
}

static bool is_main_thread(void) {
    return PyThread_get_thread_ident() == main_thread;
}

void interrupt_watch(WeftRequest *request) {
    if (!is_main_thread() || sigaction(SIGINT, NULL, &usual) != 0 || usual.sa_handler == SIG_DFL ||
        usual.sa_handler == SIG_IGN)
        return;
    struct sigaction ours = usual;
    ours.sa_sigaction = on_interrupt;
    ours.sa_flags |= SA_SIGINFO;
    watched = request;
    sigaction(SIGINT, &ours, NULL);
}

bool interrupt_unwatch(void) {
    if (!is_main_thread() || !watched)
        return false;
    sigaction(SIGINT, &usual, NULL);
    watched = NULL;
    while (handlers_running) /* on another thread, which may still hold the request */
        sched_yield();
    return atomic_exchange(&has_come, false);
}

/* The thread that forks is the child's main thread. */
static void after_fork(void) {
    main_thread = PyThread_get_thread_ident();
    handlers_running = 0;
    interrupt_unwatch();
}

bool interrupts_start(void) {
    OWNED *threading = PyImport_ImportModule("threading");
    OWNED *thread = threading ? PyObject_CallMethod(threading, "main_thread", NULL) : NULL;
    OWNED *ident = thread ? PyObject_GetAttrString(thread, "ident") : NULL;
    if (!ident)
        return false;
    main_thread = PyLong_AsUnsignedLong(ident);
    pthread_atfork(NULL, NULL, after_fork);
    return true;
}
