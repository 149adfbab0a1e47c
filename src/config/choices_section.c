/* The [choices] section, from text and back. A choice names one cgroup exactly, whatever bytes are in
 * its name, so those that the syntax cannot hold are written %NN. */
#include "memherd/kernel/cgroup_name.h"
#include "private.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

static void print_encoded(const char *text, FILE *out)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (*at <= ' ' || *at > '~' || strchr("\"'#;%", *at))
            fprintf(out, "%%%02X", *at);
        else
            fputc(*at, out);
    }
}

/* Works in place. */
static bool decode(char *text)
{
    char *out = text;
    for (const char *in = text; *in; in++, out++) {
        if (*in != '%') {
            *out = *in;
            continue;
        }
        if (!isxdigit((unsigned char)in[1]) || !isxdigit((unsigned char)in[2]))
            return false;
        *out = (char)strtoul((char[]){ in[1], in[2], '\0' }, NULL, 16);
        if (!*out)
            return false;
        in += 2;
    }
    *out = '\0';
    return true;
}

void mh_choices_add(struct mh_config *config, const char *cgroup, const char *section,
                    struct mh_origin origin)
{
    char *lasting = mh_cgroup_name_lasting(cgroup);
    struct mh_choice choice = {
        .cgroup = lasting ? lasting : mh_strdup(cgroup),
        .section = section ? mh_strdup(section) : NULL,
        .origin = origin,
        .order = config->choices.count,
    };
    MH_PUSH(config->choices, choice);
}

int mh_choices_parse(struct mh_config *config, const char *key, const char *value, struct mh_origin origin,
                     char **cause)
{
    bool enable = strcasecmp(key, "enable") == 0;
    MH_AUTO(mh_freep) char *words = mh_config_unquote(value);
    char *rest = NULL;
    char *path = strtok_r(words, " ", &rest);
    char *section = strtok_r(NULL, " ", &rest);
    bool well_formed = (enable || (strcasecmp(key, "disable") == 0 && !section)) && path &&
                       !strtok_r(NULL, " ", &rest) && !strpbrk(path, "\"'");
    if (well_formed && (!decode(path) || (section && !decode(section)))) {
        *cause = mh_strdup("% must start the code of a byte, such as %20 for a space or %25 for %");
        return -EINVAL;
    }
    MH_AUTO(mh_freep) char *cgroup = well_formed ? mh_cgroup_name_relative(path, NULL) : NULL;
    if (!cgroup || !*cgroup) {
        *cause = mh_strdup("expected enable = CGROUP [GROUP] or disable = CGROUP");
        return -EINVAL;
    }
    mh_choices_add(config, cgroup, enable && !section ? MH_BY_MATCH : section, origin);
    return 0;
}

static int compare_choices(const void *a, const void *b)
{
    const struct mh_choice *first = a;
    const struct mh_choice *second = b;
    int order = strcmp(first->cgroup, second->cgroup);
    return order ? order : MH_ORDER(first->order, second->order);
}

void mh_choices_settle(struct mh_config *config)
{
    MH_SORT(config->choices, compare_choices);
    size_t kept = 0;
    MH_EACH(choice, config->choices) {
        if (choice != MH_LAST(config->choices) && strcmp(choice[0].cgroup, choice[1].cgroup) == 0) {
            free(choice->cgroup);
            free(choice->section);
        } else {
            choice->order = kept;
            config->choices.items[kept++] = *choice;
        }
    }
    config->choices.count = kept;
}

void mh_choices_print(const struct mh_config *config, FILE *out)
{
    fputs("[choices]\n", out);
    MH_EACH(choice, config->choices) {
        fputs(choice->section ? "enable = " : "disable = ", out);
        print_encoded(choice->cgroup, out);
        if (choice->section && strcmp(choice->section, MH_BY_MATCH) != 0) {
            fputc(' ', out);
            print_encoded(choice->section, out);
        }
        fputc('\n', out);
    }
}
