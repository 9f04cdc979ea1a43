/* Changes its user or its root before its first OpenCL call. It must be started by the superuser. */
#include "common.h"
#include <signal.h>
#include <sys/fsuid.h>
#include <sys/wait.h>

enum { NOBODY = 65534 };

static void *calls(void *unused) {
    for (cl_uint i = 0, count; i < 10000; i++) clGetPlatformIDs(0, NULL, &count);
    return unused;
}

/* Makes 20,000 calls. They need not succeed, since the driver may be out of reach too. */
static void serve(int status_of_change) {
    OK(status_of_change);
    calls(NULL);
    in_threads(1, calls);
}

static void by_setuid(void) { serve(setuid(NOBODY)); }
static void by_seteuid(void) { serve(seteuid(NOBODY)); }
static void by_setfsuid(void) { serve(setfsuid(NOBODY)); }
static void by_setreuid(void) { serve(setreuid(NOBODY, NOBODY)); }
static void by_setresuid(void) { serve(setresuid(NOBODY, NOBODY, NOBODY)); }
static void by_chroot(void) { serve(chroot(".") || setuid(NOBODY)); }

/* Of three workers, one is killed after its work and one never uses OpenCL. */
static void workers(void) {
    OK(seteuid(NOBODY) || seteuid(0));
    for (int worker = 0; worker < 3; worker++) {
        if (fork()) continue;
        closefrom(3);
        OK(setuid(NOBODY));
        if (worker > 0) serve(0);
        if (worker > 1) raise(SIGKILL);
        exit(0);
    }
    while (wait(NULL) > 0) continue;
}

static void closes_afterwards(void) {
    OK(setuid(NOBODY));
    closefrom(3);
    serve(0);
}

static void forks_afterwards(void) {
    OK(setuid(NOBODY));
    if (fork() == 0) serve(0);
    wait(NULL);
}

static void *own_kernels(void *unused) {
    run_kernels(10);
    return unused;
}

static void launches(void) {
    setup();
    OK(setuid(NOBODY));
    in_threads(1, own_kernels);
}

int main(int argc, char **argv) {
    return RUN_MODE(MODE(by_setuid), MODE(by_seteuid), MODE(by_setfsuid), MODE(by_setreuid), MODE(by_setresuid),
                    MODE(by_chroot), MODE(workers), MODE(closes_afterwards), MODE(forks_afterwards), MODE(launches));
}
