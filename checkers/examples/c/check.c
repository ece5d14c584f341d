// Passes if sum.txt holds the total of numbers.txt. It builds to a WASI preview 1 command.

#include <stdbool.h>
#include <stdio.h>
#include <sys/stat.h>

// `reason` goes into JSON as it is, so it must hold no quote and no backslash.
static int verdict(bool passed, const char *reason) {
    printf("{\"passed\": %s, \"reason\": \"%s\"}\n", passed ? "true" : "false", reason);
    return 0;
}

// A link counts as no file, since it could point at the expected answer.
static FILE *open_output(const char *path) {
    struct stat status;
    return lstat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "r") : NULL;
}

int main(void) {
    FILE *input = fopen("/input/numbers.txt", "r");
    if (!input) {
        // With no verdict printed, the attempt is not scored.
        perror("cannot read /input/numbers.txt");
        return 1;
    }
    long long total = 0, number;
    while (fscanf(input, "%lld", &number) == 1) total += number;

    FILE *output = open_output("/workspace/sum.txt");
    if (!output) return verdict(false, "sum.txt is missing");
    char extra, reason[64];
    if (fscanf(output, "%lld %c", &number, &extra) == 1 && number == total)
        return verdict(true, "the total is right");
    snprintf(reason, sizeof reason, "sum.txt does not hold %lld", total);
    return verdict(false, reason);
}
