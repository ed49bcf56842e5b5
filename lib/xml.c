#include "lib/xml.h"

#include <ctype.h>
#include <expat.h>
#include <stdbool.h>
#include <string.h>

/* An element whose end has not been read yet. */
struct open_element {
    struct xml_node *node;
    struct xml_node **next_child;
    struct buf text;
};

struct reader {
    XML_Parser parser;
    struct open_element open[XML_DEPTH_MAX + 1]; /* the first stands for the document */
    size_t depth;
    size_t elements;
    bool refused; /* `err` is filled; expat may still deliver an event or two */
    struct error *err;
};

static void stop(struct reader *reader)
{
    reader->refused = true;
    XML_StopParser(reader->parser, XML_FALSE);
}

static void on_start(void *context, const char *name, UNUSED const char **attributes)
{
    struct reader *reader = context;

    if (reader->depth == XML_DEPTH_MAX || reader->elements == XML_ELEMENTS_MAX) {
        error_format(reader->err, ERR_TOO_LARGE, "XML may have %d elements, nested %d deep",
                     XML_ELEMENTS_MAX, XML_DEPTH_MAX);
        stop(reader);
        return;
    }
    struct open_element *parent = &reader->open[reader->depth++];
    struct xml_node *node = xcalloc(1, sizeof(*node));
    const char *colon = strrchr(name, ':');

    node->name = xstrdup(colon ? colon + 1 : name);
    *parent->next_child = node;
    parent->next_child = &node->next;
    reader->open[reader->depth].node = node;
    reader->open[reader->depth].next_child = &node->children;
    reader->elements++;
}

static void on_end(void *context, UNUSED const char *name)
{
    struct reader *reader = context;

    if (reader->refused)
        return;
    struct open_element *element = &reader->open[reader->depth--];
    element->node->text = xmemdup(buf_text(&element->text), element->text.length);
    buf_truncate(&element->text, 0);
}

static void on_text(void *context, const char *text, int length)
{
    struct reader *reader = context;

    buf_append(&reader->open[reader->depth].text, text, (size_t)length);
}

static void on_doctype(void *context, UNUSED const char *name, UNUSED const char *system_id,
                       UNUSED const char *public_id, UNUSED int has_subset)
{
    struct reader *reader = context;

    error_format(reader->err, ERR_INVALID_ARGUMENT, "XML may not have a DOCTYPE");
    stop(reader);
}

int xml_parse(const char *text, size_t length, struct xml_node **ret_root, struct error *err)
{
    CLEANUP(xml_freep) struct xml_node *root = NULL;

    if (length > XML_BYTES_MAX)
        return error_set(err, ERR_TOO_LARGE, "XML may have %zu bytes, not %zu", XML_BYTES_MAX,
                         length);
    for (; length > 0 && isspace((unsigned char)*text); length--)
        text++;

    struct reader reader = {
        .parser = XML_ParserCreate(NULL), .open = {{.next_child = &root}}, .err = err};
    if (!reader.parser)
        abort();
    XML_SetUserData(reader.parser, &reader);
    XML_SetElementHandler(reader.parser, on_start, on_end);
    XML_SetCharacterDataHandler(reader.parser, on_text);
    XML_SetStartDoctypeDeclHandler(reader.parser, on_doctype);

    bool parsed = XML_Parse(reader.parser, text, (int)length, XML_TRUE) == XML_STATUS_OK;
    if (!parsed && !reader.refused)
        error_format(err, ERR_INVALID_ARGUMENT, "malformed XML in line %lu: %s",
                     XML_GetCurrentLineNumber(reader.parser),
                     XML_ErrorString(XML_GetErrorCode(reader.parser)));
    XML_ParserFree(reader.parser);
    for (size_t i = 0; i < ARRAY_LEN(reader.open); i++)
        buf_done(&reader.open[i].text);
    if (!parsed)
        return -1;
    *ret_root = TAKE(root);
    return 0;
}

void xml_free(struct xml_node *root)
{
    while (root) {
        struct xml_node *next = root->next;
        xml_free(root->children);
        free(root->name);
        free(root->text);
        free(root);
        root = next;
    }
}

static const struct xml_node *first_named(const struct xml_node *node, const char *name)
{
    while (node && strcmp(node->name, name) != 0)
        node = node->next;
    return node;
}

const struct xml_node *xml_child(const struct xml_node *parent, const char *name)
{
    return parent ? first_named(parent->children, name) : NULL;
}

const struct xml_node *xml_next(const struct xml_node *node)
{
    return first_named(node->next, node->name);
}

const char *xml_text(const struct xml_node *parent, const char *name)
{
    const struct xml_node *child = xml_child(parent, name);

    return child ? child->text : NULL;
}

void xml_escape(struct buf *out, const char *text)
{
    static const char special[] = "&<>\"'";
    static const char *const entities[] = {"&amp;", "&lt;", "&gt;", "&quot;", "&apos;"};

    for (; *text; text++) {
        const char *found = strchr(special, *text);
        if (found)
            buf_puts(out, entities[found - special]);
        else if ((unsigned char)*text < ' ')
            buf_printf(out, "&#%d;", *text);
        else
            buf_putc(out, *text);
    }
}

void xml_element(struct buf *out, const char *name, const char *text)
{
    buf_printf(out, "<%s>", name);
    xml_escape(out, text);
    buf_printf(out, "</%s>", name);
}
