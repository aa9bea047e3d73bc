/* AMX's instructions for bytes, where a register is named by a literal number. Without AVX-512, they act on
 * a model that follows Intel's manual and asserts what the CPU would fault on, so that any machine can test
 * the code around them. Only for files in `byte_dot_sources`. */
#pragma once

#include "kernels/vec.h"

enum { TILE_REGISTERS = 8, REGISTER_ROWS = 16, REGISTER_ROW_BYTES = 64 };

typedef struct {
    uint8_t palette, start_row, reserved[14];
    uint16_t row_bytes[16];
    uint8_t rows[16];
} TileConfig;

#ifdef __AVX512F__
#include "kernels/linear/amx.h"

#define TILES_CONFIGURE(config) __asm__ volatile("ldtilecfg %0" ::"m"(config))
#define TILES_RELEASE() amx_release()
#define TILE_LOAD AMX_LOAD
#define TILE_STORE AMX_STORE
#define TILE_ADD_PRODUCTS(sums, levels, weights)                                                             \
    __asm__ volatile("tdpbusd %tmm" #weights ", %tmm" #levels ", %tmm" #sums)
#else
static _Thread_local struct {
    TileConfig config;
    uint8_t data[TILE_REGISTERS][REGISTER_ROWS][REGISTER_ROW_BYTES];
} model;

static void model_configure(TileConfig config) {
    assert(config.palette <= 1 && !config.start_row);
    for (size_t i = 0; i < COUNT(config.rows); i++)
        assert(config.rows[i] <= (i < TILE_REGISTERS ? REGISTER_ROWS : 0) &&
               config.row_bytes[i] <= REGISTER_ROW_BYTES && !config.rows[i] == !config.row_bytes[i]);
    memset(&model, 0, sizeof model);
    model.config = config;
}

static void model_move(int tile, const void *from, void *to, size_t stride) {
    size_t bytes = model.config.row_bytes[tile];
    assert(model.config.palette && bytes && bytes % 4 == 0);
    for (size_t r = 0; r < model.config.rows[tile]; r++)
        if (from)
            memcpy(model.data[tile][r], (const char *)from + r * stride, bytes);
        else
            memcpy((char *)to + r * stride, model.data[tile][r], bytes);
}

static void model_add_products(int sums, int levels, int weights) {
    const uint8_t *rows = model.config.rows;
    const uint16_t *bytes = model.config.row_bytes;
    assert(sums != levels && sums != weights && levels != weights && rows[sums]);
    assert(rows[sums] == rows[levels] && bytes[levels] == 4 * rows[weights] && bytes[sums] == bytes[weights]);
    for (int m = 0; m < rows[sums]; m++)
        for (int n = 0; n < bytes[sums]; n += 4) {
            uint32_t sum;
            memcpy(&sum, &model.data[sums][m][n], sizeof sum);
            for (int k = 0; k < bytes[levels]; k++)
                sum += model.data[levels][m][k] * (int8_t)model.data[weights][k / 4][n + k % 4];
            memcpy(&model.data[sums][m][n], &sum, sizeof sum);
        }
}

#define TILES_CONFIGURE(config) model_configure(config)
#define TILES_RELEASE() model_configure((TileConfig){0})
#define TILE_LOAD(tile, from, stride) model_move(tile, from, NULL, stride)
#define TILE_STORE(tile, to, stride) model_move(tile, NULL, to, stride)
#define TILE_ADD_PRODUCTS model_add_products
#endif
