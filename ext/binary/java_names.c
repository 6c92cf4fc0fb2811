#include "binary/java_names.h"

// These take from `*text`, and are false if it does not begin with what they expect.
static bool take_class(const char **text, struct text *name)
{
    size_t size = strcspn(*text, ";() ");
    if (**text != 'L' || size < 2 || (*text)[size] != ';')
        return false;
    for (size_t i = 1; i < size; i++)
        text_append(name, (*text)[i] == '/' ? "." : *text + i, 1);
    *text += size + 1;
    return true;
}

static bool take_type(const char **text, struct text *name)
{
    static const char letters[] = "BCDFIJSVZ";
    static const char *const primitives[] = {"byte", "char",  "double", "float",  "int",
                                             "long", "short", "void",   "boolean"};
    size_t dimensions = strspn(*text, "[");
    *text += dimensions;
    const char *letter = **text ? strchr(letters, **text) : NULL;
    if (letter) {
        text_add(name, primitives[letter - letters]);
        ++*text;
    } else if (!take_class(text, name)) {
        return false;
    }
    while (dimensions--)
        text_add(name, "[]");
    return true;
}

static bool take_method(const char **text, struct text *name)
{
    size_t size = strcspn(*text, "(:; ");
    if (!size || (*text)[size] != '(')
        return false;
    // perf puts no dot before <init>.
    text_add(name, **text == '<' ? "" : ".");
    text_append(name, *text, size + 1);
    *text += size + 1;
    for (const char *separator = ""; **text != ')'; separator = ", ") {
        text_add(name, separator);
        if (!take_type(text, name))
            return false;
    }
    text_add(name, ")");
    ++*text;
    return true;
}

bool java_demangle(const char *signature, struct text *name)
{
    LOCAL_TEXT(method);
    LOCAL_TEXT(result);
    if (!take_class(&signature, &method) || !take_method(&signature, &method) || !take_type(&signature, &result) ||
        *signature)
        return false;
    text_add(name, text_string(&method));
    return true;
}
