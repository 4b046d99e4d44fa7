#include "policy/settings/describe/describe.h"

#include "policy/settings/kinds/kinds.h"

static const char introduction[] =
    "# Settings\n\n"
    "<!-- Written by `postern schema --markdown`. To change it, edit policy/settings/table/. -->\n\n"
    "Every key of the configuration file. [Configuration](configuration.md) explains the file itself: "
    "secrets,\n"
    "errors and reloading. Any string may be written as `{\"env\": \"NAME\"}` or `{\"file\": \"PATH\"}`. "
    "Times are in\n"
    "milliseconds, and sizes in bytes.\n";

/* The setting whose value is the section's variant. */
static const struct setting *selector_of(const struct section *section)
{
    return section->typed ? section->settings : policy_section.settings;
}

static void append_default(struct buffer *out, const struct section *section, const struct setting *setting)
{
    const struct setting *selector = selector_of(section);
    if (setting->required == EVERY_VARIANT || (setting->required && setting->required == setting->only)) {
        buffer_format(out, "required");
    } else if (setting->required) {
        buffer_format(out, "required for ");
        setting_list_choices(selector, setting->required, out);
    } else if (setting->fallback) {
        buffer_format(out, "`%s`", setting->fallback);
    }
    if (setting->except.variants && setting != selector) {
        buffer_format(out, "; `%s` for ", setting->except.fallback);
        setting_list_choices(selector, setting->except.variants, out);
    }
}

static void append_row(struct buffer *out, const struct section *section, const struct setting *setting)
{
    buffer_format(out, "| `%s` | ", setting->key);
    setting_allowed(setting, out);
    buffer_format(out, " | ");
    append_default(out, section, setting);
    buffer_format(out, " | %s", setting->about);
    if (setting->only) {
        buffer_format(out, " Only for ");
        setting_list_choices(selector_of(section), setting->only, out);
        buffer_format(out, ".");
    }
    if (setting->takes_tenant)
        buffer_format(out, " With `tenants`, a string here may be `{\"tenant\": \"NAME\"}`.");
    buffer_format(out, "%s |\n", setting->needs_store ? " Needs a `store`." : "");
}

/* `path` is empty at the top. */
static void append_section(struct buffer *out, const struct section *section, const char *path)
{
    buffer_format(out, *path ? "\n## `%s`\n\n" : "\n## The top level%s\n\n", path);
    if (section == &policy_section)
        buffer_format(out,
                      "These are the policy settings. Each is taken from the function, else the connection, "
                      "else `defaults`,\nelse the profile.\n\n");
    if (section->has_policy)
        buffer_format(out, "A %s also takes every key of [`defaults`](#defaults).\n\n", section->name);
    buffer_format(out, "| Key | Value | Default | Meaning |\n|---|---|---|---|\n");
    SETTINGS_FOREACH (setting, section)
        append_row(out, section, setting);
    SETTINGS_FOREACH (setting, section) {
        if (!setting->section)
            continue;
        SCOPED(buffer_release) struct buffer inner = {0};
        buffer_format(&inner, "%s%s%s%s", path, *path ? "." : "", setting->key,
                      setting_is_map(setting)              ? ".NAME"
                      : setting->kind == &kind_treat_rules ? "[]"
                                                           : "");
        append_section(out, setting->section, inner.data);
    }
}

void describe_as_markdown(struct buffer *out)
{
    buffer_append(out, slice_of(introduction));
    append_section(out, &top_section, "");
}
