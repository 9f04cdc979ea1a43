/* Usage: null_arguments FUNCTION…  Calls each function with zero for every argument, and prints what it returns. */
#include "common.h"
#include <dlfcn.h>

int main(int argc, char **argv) {
    first_device();
    for (int i = 1; i < argc; i++) {
        cl_int (*function)() = dlsym(RTLD_DEFAULT, argv[i]);
        printf("%s %d\n", argv[i], function(0L, 0L, 0L, 0L, 0L, 0L, 0L, 0L, 0L, 0L, 0L, 0L, 0L, 0L));
    }
    return 0;
}
