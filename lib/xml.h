/* Small XML documents, read into a tree. A DOCTYPE is refused, so there are no entities beyond the
 * predefined ones. Attributes are dropped, and names lose their namespace prefix. */
#pragma once

#include "lib/buf.h"
#include "lib/error.h"

#define XML_BYTES_MAX (16 * MIB)
#define XML_DEPTH_MAX 32
#define XML_ELEMENTS_MAX 200000

struct xml_node {
    char *name;
    char *text; /* the element's own characters, untrimmed; "" when there are none */
    struct xml_node *children;
    struct xml_node *next;
};

/* White space before the declaration, which S3 sends to keep a connection alive, is skipped. Fails
 * with ERR_INVALID_ARGUMENT, or ERR_TOO_LARGE beyond a limit; the message quotes no input. */
int xml_parse(const char *text, size_t length, struct xml_node **ret_root, struct error *err);

void xml_free(struct xml_node *root);
DEFINE_CLEANUP(struct xml_node *, xml_free)

/* The first child called `name`, or NULL. `parent` may be NULL. */
const struct xml_node *xml_child(const struct xml_node *parent, const char *name);
/* The next sibling of the same name, or NULL. */
const struct xml_node *xml_next(const struct xml_node *node);
/* The text of xml_child(), or NULL. */
const char *xml_text(const struct xml_node *parent, const char *name);

/* Appends `text` escaped for content or an attribute. Control characters become numeric references
 * as in S3, though XML 1.0 readers accept only tab, line feed and carriage return. */
void xml_escape(struct buf *out, const char *text);
/* Appends `<name>text</name>`, with `text` escaped. */
void xml_element(struct buf *out, const char *name, const char *text);
