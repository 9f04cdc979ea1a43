/* Forks while another thread is going through the dynamic linker's list. The child exits, with that lock never free. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_barrier_t barrier;

static int stay(struct dl_phdr_info *info, size_t size, void *unused) {
    for (int i = 0; i < 2; i++) pthread_barrier_wait(&barrier);
    return 1;
}

static void *list(void *unused) { return dl_iterate_phdr(stay, NULL), NULL; }

int main(void) {
    pthread_t thread;
    int status;
    if (!dlmopen(LM_ID_NEWLM, "libm.so.6", RTLD_NOW)) return 1;
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_create(&thread, NULL, list, NULL);
    pthread_barrier_wait(&barrier);
    if (!fork()) alarm(60), exit(0);
    wait(&status);
    pthread_barrier_wait(&barrier);
    printf("status %d\n", status);
}
