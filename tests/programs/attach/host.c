/* Usage: host [now|lazy|deep|apart|close|fork|quit|LIBRARY]…  Knows no OpenCL. Opens libraries in the way last named,
 * or closes the last. From `apart` on, each gets a namespace of its own. `fork` makes a child that exits at once.
 * `quit` ends the process without its exit handlers. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int mode = RTLD_NOW, apart = 0;
    void *library = NULL;
    for (int i = 1; i < argc; i++) {
        if (!strcmp(argv[i], "now")) mode = RTLD_NOW;
        else if (!strcmp(argv[i], "lazy")) mode = RTLD_LAZY;
        else if (!strcmp(argv[i], "deep")) mode = RTLD_NOW | RTLD_DEEPBIND;
        else if (!strcmp(argv[i], "close")) dlclose(library);
        else if (!strcmp(argv[i], "apart")) apart = 1;
        else if (!strcmp(argv[i], "fork")) fork() ? (void)wait(NULL) : exit(0);
        else if (!strcmp(argv[i], "quit")) _exit(0);
        else if (!(library = apart ? dlmopen(LM_ID_NEWLM, argv[i], mode) : dlopen(argv[i], mode)))
            return fprintf(stderr, "%s\n", dlerror());
    }
}
