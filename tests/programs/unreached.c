/* unreached exec [NAME=VALUE]... PROGRAM [ARGUMENT]...
 *     Becomes PROGRAM by a bare system call, as Go does, with only these variables.
 * unreached wait
 *     Makes one call, prints "ready", and waits for the end of its input.
 * unreached idle
 *     The same without the call. */
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common.h"

int main(int argc, char **argv) {
    if (argc > 2 && strcmp(argv[1], "exec") == 0) {
        char *variables[argc];
        int count = 0;
        for (argv += 2; strchr(*argv, '='); argv++) variables[count++] = *argv;
        variables[count] = NULL;
        return (int)syscall(SYS_execve, argv[0], argv, variables);
    }
    cl_uint platforms;
    if (argc > 1 && strcmp(argv[1], "wait") == 0) clGetPlatformIDs(0, NULL, &platforms);
    puts("ready");
    fflush(stdout);
    while (getchar() != EOF) continue;
}
