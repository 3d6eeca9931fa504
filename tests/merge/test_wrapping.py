"""Applying wrappers to upstream's code."""

import pytest


@pytest.mark.parametrize(
    ("raw", "wrapped"),
    [
        ("i = threadIdx.x*gridDim.y;", "i = ThreadIdxX()*GridDimY();"),
        ("return __shfl_sync(m, f<a, b>(v, w), 0);", "return shfl_sync(m, f<a, b>(v, w), 0);"),
        ("if (a) __syncwarp(); else __syncthreads();", "if (a) syncwarp(); else syncthreads();"),
        ("#if A\n#endif\n  __syncwarp();", "#if A\n#endif\n  syncwarp();"),
        ("#define LANE (threadIdx.x & 31)", "#define LANE (ThreadIdxX() & 31)"),
        ("lane = mask & threadIdx.x;", "lane = mask & ThreadIdxX();"),
        ("bool first = threadIdx.x == 0;", "bool first = ThreadIdxX() == 0;"),
    ],
)
def test_builtins_get_their_wrappers(wrapping, raw, wrapped):
    assert wrapping.apply(raw).text == wrapped


@pytest.mark.parametrize(
    "text",
    [
        "// threadIdx.x\n/* __syncwarp(); */",
        'puts("threadIdx.x");',
        "n = config.gridDim.x + launch->gridDim.y;",
        "dim3 gridDim(4); n = gridDim.x;",
        "void launch(dim3 const& gridDim) { n = gridDim.x; }",
        "n = mythreadIdx.x + threadIdx.xy + other::__syncwarp();",
        "n = __ffs(v);",
    ],
)
def test_look_alikes_and_builtins_with_no_wrapper_are_not_touched(wrapping, text):
    result = wrapping.apply(text)
    assert (result.text, result.sites) == (text, ())


@pytest.mark.parametrize(
    ("text", "obstacle"),
    [
        ("__syncwarp(mask);", "syncwarp does not take 1 argument"),
        ("p = &threadIdx.x;", "it is used as a variable"),
        ("call(__syncwarp);", "it is not called here"),
        ("#if defined(__syncwarp)\n#endif", "the preprocessor uses its name"),
        ("static void syncthreads() { __syncthreads(); }", "this file has a syncthreads of its own"),
    ],
)
def test_a_builtin_that_cannot_be_wrapped_stays_and_is_listed(wrapping, text, obstacle):
    result = wrapping.apply(text)
    assert (result.text, [site.obstacle for site in result.sites]) == (text, [obstacle])


def test_only_the_given_lines_are_wrapped(wrapping):
    assert wrapping.apply("__syncwarp();\n__syncwarp();\n", lines={2}).text == "__syncwarp();\nsyncwarp();\n"
