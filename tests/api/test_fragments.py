"""What a class, an enum or a body includes is compared with it, and reported in the included file."""

import pytest
from workbench import write_tree

import forksync

HEADER = """\
#pragma once
struct S {
#include "members.inl"
};
struct Again {
#include "members.inl"
};
enum E {
#define X(name) name,
#include "names.def"
#undef X
};
struct Point {
#include "fields.inl"
};
inline int twice(int x) {
#include "body.inl"
}
"""
OLD = {
    "lib.h": HEADER,
    "members.inl": "int f();\nint g() { return 1; }\nint same() { return 3; }\nstatic const int k = 1;\n",
    "names.def": "X(a)\nX(b)\nX(c)\n",
    "fields.inl": "int x;\nint y;\n",
    "body.inl": "int y = x;\nreturn 2 * y;\n",
}
NEW = {
    "members.inl": "// moved down\n\nint g() {\n  return 2;\n}\nint same() { return 3; }\nstatic const int k = 2;\n",
    "names.def": "X(a)\nX(c)\n",
    "fields.inl": "\nint y;\nint x;\n",
    "body.inl": "int y = x;\nreturn 3 * y;\n",
}


def findings(folder, edits):
    trees = [
        write_tree(folder / name / "include", files).parent for name, files in (("old", OLD), ("new", OLD | edits))
    ]
    return {(f.rule, f.symbol, f.path.removeprefix("include/"), f.line) for f in forksync.diff(*trees).findings}


def test_each_change_is_placed_in_its_fragment(tmp_path):
    of_members = [("function_removed", "f", 1), ("body_changed", "g", 3), ("constant_changed", "k", 7)]
    assert findings(tmp_path, NEW) == {
        *(
            (rule, f"{owner}::{name}", "members.inl", line)
            for owner in ("S", "Again")
            for rule, name, line in of_members
        ),
        ("enumerator_removed", "E::b", "names.def", 2),
        ("enumerator_value_changed", "E::c", "names.def", 2),
        ("field_order_changed", "Point", "fields.inl", 2),
        ("body_changed", "twice", "body.inl", 2),
    }


@pytest.mark.parametrize("edited", ["members.inl", "lib.h"])
def test_shifted_text_is_no_change(tmp_path, edited):
    edits = {"members.inl": "// a comment\n" + OLD["members.inl"]}
    if edited == "lib.h":
        edits["lib.h"] = HEADER + "namespace lib { int added(); }\n"
    assert {rule for rule, *_ in findings(tmp_path, edits)} == ({"declaration_added"} if edited == "lib.h" else set())
