/* Every table of operators. A new operator is a row of one of them; a new file of operators is a row here. */
#include "ir/op.h"

#define EACH_TABLE(X)                                                                                        \
    /* ops/math/ */                                                                                          \
    X(activation_ops)                                                                                        \
    X(arithmetic_ops)                                                                                        \
    X(cast_ops)                                                                                              \
    X(chain_ops)                                                                                             \
    X(determinant_ops)                                                                                       \
    X(graphcore_math_ops)                                                                                    \
    X(logic_ops)                                                                                             \
    X(random_ops)                                                                                            \
    X(reduce_ops)                                                                                            \
    X(scan_ops)                                                                                              \
    X(transcendental_ops)                                                                                    \
    /* ops/shape/ */                                                                                         \
    X(check_ops)                                                                                             \
    X(concat_ops)                                                                                            \
    X(constant_ops)                                                                                          \
    X(expand_ops)                                                                                            \
    X(gather_ops)                                                                                            \
    X(graphcore_ops)                                                                                         \
    X(group_ops)                                                                                             \
    X(growing_ops)                                                                                           \
    X(mask_ops)                                                                                              \
    X(packed_ops)                                                                                            \
    X(pad_ops)                                                                                               \
    X(reshape_ops)                                                                                           \
    X(scatter_ops)                                                                                           \
    X(select_ops)                                                                                            \
    X(sequence_ops)                                                                                          \
    X(slice_ops)                                                                                             \
    X(sort_ops)                                                                                              \
    X(transpose_ops)                                                                                         \
    X(window_ops)                                                                                            \
    /* ops/control/ */                                                                                       \
    X(branch_ops)                                                                                            \
    X(loop_ops)                                                                                              \
    /* ops/linear/ */                                                                                        \
    X(attention_ops)                                                                                         \
    X(einsum_ops)                                                                                            \
    X(embedding_ops)                                                                                         \
    X(matmul_ops)                                                                                            \
    X(normalization_ops)                                                                                     \
    X(decoding_ops)                                                                                          \
    X(packing_ops)                                                                                           \
    X(recurrence_ops)                                                                                        \
    X(recurrent_ops)                                                                                         \
    X(softmax_ops)                                                                                           \
    /* ops/vision/ */                                                                                        \
    X(channel_ops)                                                                                           \
    X(conv_ops)                                                                                              \
    X(conv_weight_ops)                                                                                       \
    X(image_normalization_ops)                                                                               \
    X(packed_conv_ops)                                                                                       \
    X(pool_ops)                                                                                              \
    X(weight_gradient_ops)                                                                                   \
    /* ops/sampling/ */                                                                                      \
    X(grid_ops)                                                                                              \
    X(resample_ops)                                                                                          \
    X(resize_ops)                                                                                            \
    X(roi_ops)                                                                                               \
    X(suppression_ops)                                                                                       \
    X(unfold_ops)                                                                                            \
    /* ops/signal/ */                                                                                        \
    X(fourier_ops)                                                                                           \
    X(signal_window_ops)                                                                                     \
    /* ops/text/ */                                                                                          \
    X(ngram_ops)                                                                                             \
    X(string_ops)                                                                                            \
    /* ops/ml/ */                                                                                            \
    X(category_ops)                                                                                          \
    X(feature_ops)                                                                                           \
    X(numbered_tree_ops)                                                                                     \
    X(score_ops)                                                                                             \
    X(svm_ops)                                                                                               \
    X(tree_ops)                                                                                              \
    /* ops/quantized/ */                                                                                     \
    X(byte_level_ops)                                                                                        \
    X(byte_map_ops)                                                                                          \
    X(byte_window_ops)                                                                                       \
    X(integer_layer_ops)                                                                                     \
    X(normalized_extremes_ops)                                                                               \
    X(packed_byte_ops)                                                                                       \
    X(quantized_conv_ops)                                                                                    \
    X(gguf_ops)                                                                                              \
    X(quantize_ops)                                                                                          \
    X(pack_ops)                                                                                              \
    X(quantized_product_ops)                                                                                 \
    /* ops/transformer/ */                                                                                   \
    X(onnx_attention_ops)                                                                                    \
    X(cached_attention_ops)                                                                                  \
    X(grouped_query_ops)                                                                                     \
    X(multi_head_ops)                                                                                        \
    X(rotary_ops)                                                                                            \
    X(stateful_ops)                                                                                          \
    /* ops/contrib/ */                                                                                       \
    X(microsoft_math_ops)                                                                                    \
    X(beam_search_ops)                                                                                       \
    X(blockwise_ops)                                                                                         \
    X(graphcore_layer_ops)                                                                                   \
    X(narrow_product_ops)                                                                                    \
    X(fused_norm_ops)                                                                                        \
    X(fused_product_ops)                                                                                     \
    X(fused_quantized_ops)                                                                                   \
    X(rounded_product_ops)                                                                                   \
    X(spline_ops)                                                                                            \
    /* ops/loss/ */                                                                                          \
    X(cross_entropy_ops)                                                                                     \
    X(ctc_ops)                                                                                               \
    X(loss_ops)                                                                                              \
    X(nll_ops)                                                                                               \
    /* ops/collective/ */                                                                                    \
    X(bucket_ops)                                                                                            \
    X(collective_ops)                                                                                        \
    X(crossing_ops)                                                                                          \
    /* ops/update/ */                                                                                        \
    X(preview_ops)                                                                                           \
    X(update_ops)                                                                                            \
    X(variable_ops)                                                                                          \
    X(weight_update_ops)                                                                                     \
    /* ops/transfer/ */                                                                                      \
    X(host_stream_ops)                                                                                       \
    X(io_tile_ops)                                                                                           \
    X(remote_buffer_ops)                                                                                     \
    X(transfer_ops)                                                                                          \
    /* ops/gradient/ */                                                                                      \
    X(gradient_ops)                                                                                          \
    /* compile/autodiff/ */                                                                                  \
    X(autodiff_ops)

#define DECLARED(table) extern const OpDef table[];
#define LISTED(table) table,

EACH_TABLE(DECLARED)

const OpDef *const operator_tables[] = {EACH_TABLE(LISTED) NULL};
