/* The handlers for namespaces, whose context is the topics. Private to this folder. */
#pragma once

#include "net/http_server.h"

http_handler catalog_list_namespaces;
http_handler catalog_check_namespace;
http_handler catalog_load_namespace;
http_handler catalog_list_tables;

/* There are no Iceberg views, but some engines ask before they look for a table. */
http_handler catalog_list_views;
http_handler catalog_load_view;
