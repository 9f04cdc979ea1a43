/* Makes each write to the recording take 5 ms longer. The interceptor writes through `syscall`. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

long syscall(long number, ...) {
    long words[6];
    va_list rest;
    va_start(rest, number);
    for (int i = 0; i < 6; i++) words[i] = va_arg(rest, long);
    va_end(rest);
    struct timespec left = {0, 5000000};
    while (number == SYS_pwrite64 && nanosleep(&left, &left)) {
    }
    long (*next)(long, ...) = dlsym(RTLD_NEXT, "syscall");
    return next(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
