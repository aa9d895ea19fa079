/* The handlers for one table, whose context is the topics. Private to this folder. */
#pragma once

#include "net/http_server.h"

/* Answers 204 if the table exists, without loading it. */
http_handler catalog_check_table;
http_handler catalog_load_table;
