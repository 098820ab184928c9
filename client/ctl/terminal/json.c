#include "client/ctl/terminal/json.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/utf8.h"
#include "client/ctl/terminal/number.h"
#include "client/ctl/terminal/report.h"

const char *member_string(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key)) ?: "";
}

double member_number(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

struct text member_integer_text(const json_t *object, const char *key)
{
    return text_format("%" JSON_INTEGER_FORMAT, json_integer_value(json_object_get(object, key)));
}

json_t *elements_sorted(const json_t *array, int (*compare)(const void *, const void *))
{
    size_t count = json_array_size(array);
    json_t **elements = check_memory(calloc(count + 1, sizeof(json_t *)));
    for (size_t i = 0; i < count; i++)
        elements[i] = json_array_get(array, i);
    qsort(elements, count, sizeof(json_t *), compare);
    json_t *sorted = check_memory(json_array());
    for (size_t i = 0; i < count; i++)
        if (json_array_append(sorted, elements[i]) < 0)
            fail("out of memory");
    free(elements);
    return sorted;
}

static void string_print(const char *string)
{
    putchar('"');
    for (const char *end = string + strlen(string); string < end;) {
        uint32_t character;
        size_t size = utf8_decode(string, (size_t)(end - string), &character);
        /* jansson refuses to hold a string that is not well-formed UTF-8. */
        assert(size > 0);
        if (character == '"' || character == '\\')
            putchar('\\');
        if (utf8_is_unsafe(character))
            printf("\\u%04x", (unsigned)character);
        else
            fwrite(string, 1, size, stdout);
        string += size;
    }
    putchar('"');
}

static void object_print(json_t *object)
{
    const char *key, *separator = "";
    json_t *member;
    putchar('{');
    json_object_foreach(object, key, member)
    {
        fputs(separator, stdout);
        string_print(key);
        fputs(": ", stdout);
        value_print(member);
        separator = ", ";
    }
    putchar('}');
}

void value_print(json_t *value)
{
    if (json_is_object(value)) {
        object_print(value);
    } else if (json_is_array(value)) {
        putchar('[');
        for (size_t i = 0; i < json_array_size(value); i++) {
            fputs(i ? ", " : "", stdout);
            value_print(json_array_get(value, i));
        }
        putchar(']');
    } else if (json_is_string(value)) {
        string_print(json_string_value(value));
    } else if (json_is_real(value)) {
        fputs(number_real(json_real_value(value)).chars, stdout);
    } else {
        json_dumpf(value, stdout, JSON_ENCODE_ANY);
    }
}
