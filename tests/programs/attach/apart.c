/* Usage: apart LIBRARY [MAPPED DELETED TRUNCATED]  Opens LIBRARY in a new namespace, with the dlmopen that the C
 * library itself has, as ctypes would. The further libraries are mapped as a plain file, or opened and then damaged. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char **argv) {
    __typeof__(dlmopen) *open_apart = dlsym(dlopen("libdl.so.2", RTLD_NOW), "dlmopen");
    if (!open_apart(LM_ID_NEWLM, argv[1], RTLD_NOW)) return 1;
    if (argc < 5) return 0;
    if (mmap(NULL, 8192, PROT_READ | PROT_EXEC, MAP_PRIVATE, open(argv[2], O_RDONLY), 0) == MAP_FAILED) return 2;
    if (!open_apart(LM_ID_NEWLM, argv[3], RTLD_NOW) || unlink(argv[3])) return 3;
    if (!open_apart(LM_ID_NEWLM, argv[4], RTLD_NOW) || truncate(argv[4], 0)) return 4;
}
