/* S3's replies. Private to this folder. */
#pragma once

#include "net/http_request.h"
#include "table/served.h"

/* Starts a document. gateway_respond_xml() ends it, sends it and frees it. */
void gateway_xml_start(struct buf *xml, const char *root);
void gateway_respond_xml(struct http_request *request, struct buf *xml, const char *root);

/* Appends `text` escaped, with U+FFFD for what XML cannot hold. */
void gateway_xml_text(struct buf *xml, const char *text);
void gateway_xml_element(struct buf *xml, const char *name, const char *text);

/* `code` is S3's word for the error, such as "NoSuchKey". */
void gateway_refuse(struct http_request *request, int status, const char *code,
                    const char *message);

/* Picks the status and the code, and logs what is the server's fault. */
void gateway_fail(struct http_request *request, const struct error *err);

#define GATEWAY_ETAG_BYTES 24

/* With its quotes. */
void gateway_format_etag(const struct table_object_info *info, char out[GATEWAY_ETAG_BYTES]);
