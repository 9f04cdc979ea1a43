/* Usage: plugin_host LIBRARY [close]  Knows no OpenCL itself, and opens its plugin locally, as Python does. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv) {
    void *plugin = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
    if (!plugin) return fprintf(stderr, "%s\n", dlerror());
    void (*run)(void) = dlsym(plugin, "run_plugin");
    run();
    return argc > 2 ? dlclose(plugin) : 0;
}
