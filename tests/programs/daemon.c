/* Changes its user or its root before its first OpenCL call. It runs as the only user of a namespace, where a change
 * of user fails. So it then leaves by a bare `chroot`, which clscope does not see. */
#include "common.h"
#include <signal.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum { NOBODY = 65534 };

static void *calls(void *unused) {
    for (cl_uint i = 0, count; i < 10000; i++) clGetPlatformIDs(0, NULL, &count);
    return unused;
}

static void leave(int ignored) {
    (void)ignored;
    OK(syscall(SYS_chroot, "."));
}

/* Makes 20,000 calls. They need not succeed, since the driver is out of reach too. */
static void serve(void) {
    calls(NULL);
    in_threads(1, calls);
}

static void by_setuid(void) { leave(setuid(NOBODY)), serve(); }
static void by_seteuid(void) { leave(seteuid(NOBODY)), serve(); }
static void by_setfsuid(void) { leave(setfsuid(NOBODY)), serve(); }
static void by_setreuid(void) { leave(setreuid(NOBODY, NOBODY)), serve(); }
static void by_setresuid(void) { leave(setresuid(NOBODY, NOBODY, NOBODY)), serve(); }
static void by_chroot(void) { leave(chroot(".")), serve(); }
static void unseen(void) { leave(0), serve(); }

/* Of three workers, one is forked before its parent's first call, one after that, and one never uses OpenCL. */
static void workers(void) {
    leave(setuid(NOBODY));
    for (int worker = 0; worker < 3; worker++) {
        if (worker == 1) serve();
        if (fork()) continue;
        if (worker < 2) serve();
        exit(0);
    }
    while (wait(NULL) > 0) continue;
}

static void closes_afterwards(void) {
    leave(setuid(NOBODY));
    closefrom(3);
    serve();
}

static void *own_kernels(void *unused) {
    run_kernels(10);
    return unused;
}

static void launches(void) {
    setup();
    leave(setuid(NOBODY));
    in_threads(1, own_kernels);
}

static void crashes(void) {
    by_setuid();
    raise(SIGKILL);
}

static void crashes_after_a_failed_exec(void) {
    by_setuid();
    execl("/missing", "missing", NULL);
    raise(SIGKILL);
}

static void departs(void) {
    by_setuid();
    _exit(0);
}

/* The child outlives its parent, which waits for its calls. */
static void detaches(void) {
    int ends[2];
    OK(pipe(ends));
    leave(setuid(NOBODY));
    pid_t child = fork();
    if (child) {
        printf("%d\n", child);
        OK(read(ends[0], &(char){0}, 1) != 1);
        return;
    }
    close(STDOUT_FILENO), close(STDERR_FILENO);
    serve();
    OK(write(ends[1], "", 1) != 1);
    sleep(60);
}

int main(int argc, char **argv) {
    return RUN_MODE(MODE(by_setuid), MODE(by_seteuid), MODE(by_setfsuid), MODE(by_setreuid), MODE(by_setresuid),
                    MODE(by_chroot), MODE(unseen), MODE(workers), MODE(closes_afterwards), MODE(launches),
                    MODE(crashes), MODE(crashes_after_a_failed_exec), MODE(departs), MODE(detaches));
}
