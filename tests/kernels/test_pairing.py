"""How kernels are named, paired and judged. These need no compiler."""

import io

import pytest
from rich.console import Console

from forksync.config.model import MachineCodeSettings
from forksync.policy.machine_code import BuildCost, KernelCode, build_costs
from forksync.render.document import Grid
from forksync.render.machine_code import COLUMNS
from forksync.render.terminal.table import FittedTable
from forksync.run.xe.binary import XeKernel
from forksync.run.xe.names import KernelName, short_names
from forksync.run.xe.pairing import Pairing

SETTINGS = MachineCodeSettings()


def judged(before, after):
    def kernels(side):
        for name, spills in side.items():
            code = KernelCode(spill_bytes=spills, registers=128, instructions=9, local_bytes=0, private_bytes=0)
            yield XeKernel(name, code, f"{name} {spills}")

    names = {name: KernelName.of(name) for name in {*before, *after}}
    rows = Pairing(list(kernels(before)), list(kernels(after)), names).rows("gpu", SETTINGS)
    return {row.kernel: (row.status, row.before and row.before.spill_bytes) for row in rows}


@pytest.mark.parametrize(
    ("before", "after", "status"),
    [
        (0, 64, "regressed"),
        (1024, 1024, "identical"),
        (1024, 1200, "changed"),
        (64, 128, "changed"),
        (1024, 2048, "regressed"),
        (64, 0, "changed"),
    ],
)
def test_only_a_new_or_clearly_larger_spill_regresses(before, after, status):
    assert judged({"K": before}, {"K": after})["K"][0] == status


def test_kernels_with_a_new_template_argument_keep_their_own_past():
    before = {"a::K<Tile<1>, true, false>": 4096, "a::K<Tile<1>, false, true>": 0}
    after = {"a::K<Tile<1>, true, false, void>": 4096, "a::K<Tile<1>, false, true, void>": 512}
    assert judged(before, after) == {"K<true>": ("changed", 4096), "K<false>": ("regressed", 0)}


def test_a_reference_kernel_that_always_spilled_excuses_no_other():
    assert judged({"Ref": 9000, "Old<1>": 0}, {"Ref": 9000, "New<1>": 500})["New"] == ("regressed", None)
    assert judged({"Ref": 9000, "K<1>": 0}, {"Ref": 9000, "K<1>": 0, "K<2>": 500})["K<2>"] == ("regressed", None)


def test_a_kernel_without_a_past_is_held_against_the_worst_like_it():
    assert judged({"Ref<1>": 900, "K": 0}, {"Ref<1>": 900, "Ref<2>": 900})["Ref<2>"] == ("added", None)
    assert judged({"K": 0}, {"K": 0, "New": 64})["New"] == ("regressed", None)


def test_names_are_short_and_distinct():
    fill = "sycl::_V1::handler::fill<unsigned int>(void*, unsigned long)::{lambda(sycl::_V1::id<1>)#1}"
    spelt = [
        f"typeinfo name for {fill}",
        f"typeinfo name for sycl::_V1::detail::RoundedRangeKernel<sycl::_V1::item<1, true>, 1, {fill}>",
        "typeinfo name for main::{lambda(sycl::_V1::handler&)#1}::operator()(sycl::_V1::handler&) const::Named",
        "lib::Gemm<lib::Shape<128, 64>, lib::half_t, true>",
        "lib::Gemm<lib::Shape<128, 64>, float, true>",
        "lib::Gemm<lib::Shape<128, 64>, float, false>",
    ]
    names = short_names({name: KernelName.of(name) for name in spelt})
    assert [names[name] for name in spelt] == [
        *("fill", "fill (rounded)", "Named", "Gemm<half_t>", "Gemm<float, true>", "Gemm<float, false>")
    ]


@pytest.mark.parametrize(
    ("before", "after", "has_risen"),
    [
        ((120, 6e9), (150, 8.7e9), True),
        ((40, 2e9), (90, 2e9), True),
        ((2, 2e8), (6, 4e8), False),
        ((40, 2e9), (55, 2.2e9), False),
    ],
)
def test_only_a_large_rise_of_a_build_s_cost_is_told(before, after, has_risen):
    assert build_costs(BuildCost(*before), BuildCost(*after), SETTINGS).has_risen is has_risen


@pytest.mark.parametrize("width", [60, 80, 125, 140, 200])
def test_the_table_keeps_its_words_whole_at_any_width(width):
    program, kernel = "06_xe_fmha_fwd_prefill_bfloat16_t_hdim128", "XeFMHAFwdKernel<true, false> and 15 more (new)"
    row = (kernel, program, "bmg-g21", "≤ 0 → 8,192", "256", "12,345 → 23,456", "0")
    console = Console(width=width, file=io.StringIO())
    console.print(FittedTable(Grid(COLUMNS, [row])))
    printed = console.file.getvalue()
    assert set(" ".join((*COLUMNS[1:], *row)).split()) <= set(printed.split())
    assert max(map(len, printed.splitlines())) <= width
