/* Takes away what the recorder needs: its descriptors, or the room on its disk. */
#include "common.h"
#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static void calls(int count) {
    cl_uint platforms;
    for (int i = 0; i < count; i++) OK(clGetPlatformIDs(0, NULL, &platforms));
}

static void *further_calls(void *unused) {
    calls(10000);
    return unused;
}

/* Closes every descriptor while the tracer is still starting, and then makes calls on new threads. */
static void closes_at_once(void) {
    calls(1);
    closefrom(3);
    OK(open("own", O_RDWR | O_CREAT, 0600) - 3);
    in_threads(2, further_calls);
}

/* Puts a file of its own at every number, the tracer's included. */
static void takes_every_number(void) {
    calls(1);
    int own = open("own", O_RDWR | O_CREAT, 0600);
    for (int number = 3; number < 1000; number++) OK(dup2(own, number) - number);
    in_threads(2, further_calls);
}

/* FIRST children, one after the other, make one call each. They first change to `root`, if there is one, by a bare
 * system call. */
static void children_under(const char *root) {
    calls(1);
    for (int i = 0; i < first; i++) {
        if (fork() == 0) {
            if (root) OK(syscall(SYS_chroot, root));
            calls(1);
            _exit(0);
        }
        int status;
        wait(&status);
        OK(status);
    }
}

static void forks(void) { children_under(NULL); }
static void sandboxes(void) { children_under("."); }

int main(int argc, char **argv) {
    return RUN_MODE(MODE(closes_at_once), MODE(takes_every_number), MODE(forks), MODE(sandboxes));
}
