// Causal flash attention on Intel Xe, with two query heads to each key head.
#include "xe_collectives.hpp"

#include <cutlass/device_kernel.h>
#include <cutlass/util/packed_stride.hpp>  // the attention kernel uses it, and does not include it

#include <flash_attention_v2/collective/fmha_fusion.hpp>
#include <flash_attention_v2/kernel/xe_fmha_fwd_kernel.hpp>
#include <flash_attention_v2/kernel/xe_tile_scheduler.hpp>
#include <sycl/ext/intel/experimental/grf_size_properties.hpp>

namespace fmha = cutlass::fmha;
using cute::_1, cute::_8, cute::_32, cute::_64, cute::_128, cute::Layout, cute::Shape, cute::Stride;

constexpr int kLength = 256, kWidth = 64, kQueryHeads = 4, kKeyHeads = 2;
constexpr float kScale = 0.5f;  // large, so that the weights are far from even

// The modes of Q, K and O are (position, channel, head, batch). V has the first two exchanged.
using ByPosition = Stride<int, _1, int, int>;
using ByChannel = Stride<_1, int, int, int>;
template <class T, class Strides>
using Global = cute::Tensor<cute::ViewEngine<cute::gmem_ptr<T*>>, Layout<Shape<int, int, int, int>, Strides>>;
using Input = Global<xe::Element, ByPosition>;
using Values = Global<xe::Element, ByChannel>;

using SubGroups = Layout<Shape<_8, _1, _1>>;
template <class Tile, class Groups>
using Product =
    typename cute::TiledMMAHelper<cute::MMA_Atom<cute::XE_DPAS_TT<8, float, xe::Element>>, Layout<Tile>, Groups>::TiledMMA;

constexpr bool kCausal = true, kCached = false, kPaged = false;
using Mainloop = fmha::collective::FMHAFwdMainloop<
    fmha::XeDefault<2>, kCausal, kCached, kPaged, Product<Shape<_128, _64, _32>, SubGroups>,
    Product<Shape<_128, _32, _64>, decltype(fmha::collective::get_sg_layout_pv(SubGroups{}))>, kWidth / 32, Input, Input,
    Values, Input, Values>;
using Attention = fmha::kernel::XeFMHAFwdKernel<
    fmha::kernel::FMHAProblemShape<false>, Mainloop,
    fmha::collective::FMHAFwdEpilogue<Mainloop, Shape<_128, _64>, Global<float, ByPosition>>,
    fmha::kernel::XeFHMAIndividualTileScheduler>;

void launch(Attention::Params const& params) {
  namespace sycl_ext = sycl::ext::oneapi::experimental;
  namespace compat_ext = compat::experimental;
  auto const grid = Attention::get_grid_shape(params), block = Attention::get_block_shape();
  compat_ext::launch_policy const policy{
      compat::dim3(grid.x, grid.y, grid.z), compat::dim3(block.x, block.y, block.z),
      compat_ext::launch_properties{sycl_ext::work_group_scratch_size(Attention::SharedStorageSize)},
      compat_ext::kernel_properties{sycl_ext::sub_group_size<16>, sycl::ext::intel::experimental::grf_size<256>}};
  compat_ext::launch<cutlass::device_kernel<Attention>>(policy, forksync::queue(), params);
}

std::vector<double> reference(std::vector<float> const& q, std::vector<float> const& k, std::vector<float> const& v) {
  std::vector<double> out(q.size());
  for (int row = 0; row < kQueryHeads * kLength; ++row) {
    int const first = row / kLength / (kQueryHeads / kKeyHeads) * kLength;
    double total = 0;
    for (int key = first; key <= first + row % kLength; ++key) {
      double score = 0;
      for (int c = 0; c < kWidth; ++c) score += double{q[row * kWidth + c]} * k[key * kWidth + c];
      double const weight = std::exp(kScale * score);
      total += weight;
      for (int c = 0; c < kWidth; ++c) out[row * kWidth + c] += weight * v[key * kWidth + c];
    }
    for (int c = 0; c < kWidth; ++c) out[row * kWidth + c] /= total;
  }
  return out;
}

int main() {
  return forksync::run([](forksync::Trial& trial) {
    xe::require_dpas();
    int const head = kLength * kWidth;
    std::vector<float> q, k, v;
    auto const input = [&](int heads, std::vector<float>& values) {
      return forksync::narrow_input<xe::Element>(trial, forksync::kBfloat16, heads * head, values);
    };
    auto const o = trial.output<float>(kQueryHeads * head);

    Attention::KernelArguments given{};
    given.shape.batch = 1;
    given.shape.num_heads_q = kQueryHeads;
    given.shape.num_heads_kv = kKeyHeads;
    given.shape.seq_len_qo = given.shape.seq_len_kv = kLength;
    given.shape.head_size_qk = given.shape.head_size_vo = kWidth;
    given.Q = input(kQueryHeads, q);
    given.K = input(kKeyHeads, k);
    given.V = input(kKeyHeads, v);
    given.O = o.data;
    given.dQ = given.dO = ByPosition{kWidth, {}, head, kQueryHeads * head};
    given.dK = ByPosition{kWidth, {}, head, kKeyHeads * head};
    given.dV = ByChannel{{}, kWidth, head, kKeyHeads * head};
    Attention::Arguments const arguments{given, {kScale}};
    if (!Attention::can_implement(arguments)) return trial.fail("can_implement refuses the problem");

    auto const params = Attention::to_underlying_arguments(arguments, nullptr);
    trial.measure([&] { launch(params); });
    // The weights are rounded to bf16 before they meet V, whose values lie within 1.
    trial.expect("O", o, reference(q, k, v), 1.0 / 128);
  });
}
