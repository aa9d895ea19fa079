/* MD5 (RFC 1321), for where another system's names are made with it. It protects nothing. */
#pragma once

#include "base/slice.h"

#define MD5_BYTES 16

void md5_digest(struct slice bytes, uint8_t out[MD5_BYTES]);
