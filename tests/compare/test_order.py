"""Headers are parsed after the templates that they specialise."""

import pytest

PRIMARY = "namespace lib { template <class T> struct Mma { int primary; }; }"
USER = '#include "mma.h"\ninline int use() { return lib::Mma<int>().primary; }'
PART = "namespace lib { template <class T, int N> struct Mma<T[N]> { int part; }; }"


@pytest.mark.parametrize(
    "more",
    [
        {},
        {"a_first.h": '#if !defined(XE)\n#include "mma.h"\n#endif'},
        {"a_first.h": "namespace other { template <class T> struct Mma {}; }"},
        {"a_first.h": '#include "b_part.h"'},
    ],
)
def test_a_new_specialisation_that_lacks_its_include_spoils_no_other_header(trees, backend, more):
    tree = trees.make({"mma.h": PRIMARY, "z_user.h": USER, "b_part.h": PART} | more, backend)
    assert trees.comparer.build_errors(tree, tree, "xe") == ()


def test_headers_that_count_on_the_rest_can_be_put_last(trees, backend):
    files = {"a_app.h": "inline int use() { return lib::Mma<int>().primary; }", "mma.h": PRIMARY}
    tree = trees.make(files, 'headers.last = ["include/a_*"]\n' + backend)
    assert trees.comparer.build_errors(tree, tree, "xe") == ()
