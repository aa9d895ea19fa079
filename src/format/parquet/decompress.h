/* Undoes any writer's compression of a page. */
#pragma once

#include "base/error.h"
#include "base/slice.h"

/* A zeroed struct is ready. */
struct parquet_decompressor {
    struct ZSTD_DCtx_s *zstd;
};

/* `from` must give exactly `size` bytes. Both sizes are within the limit of a page. */
MUST_USE bool parquet_decompress(struct parquet_decompressor *decompressor, int64_t codec,
                                 struct slice from, uint8_t *to, size_t size, struct error *err);

size_t parquet_decompressor_memory(const struct parquet_decompressor *decompressor);
void parquet_decompressor_free(struct parquet_decompressor *decompressor);
