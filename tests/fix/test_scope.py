"""What plain `fix` takes, what must go together, and what stays."""

import pytest
from workbench import run_cli, write_tree

CONFIG = 'profiles = ["cxx", "xe"]\nprofile.xe = { against = "cxx", defines = ["XE"] }\n'
TILES = "inline int tiles(int n, int t = 8) {\n  int a = n;\n  return a / t;\n}"


def in_lib(text):
    return f"namespace lib {{\n{text}\n}}"


def waiver(symbol, rule="*"):
    return f'{CONFIG}[[waiver]]\nsymbol = "{symbol}"\nrule = "{rule}"\nreason = "meant"\n'


def test_an_edited_body_is_taken_and_a_harmless_addition_is_not(pair):
    added = "inline int more() { return 1; }"
    fixed = pair.fixed(in_lib(TILES), in_lib(f"{added}\n{TILES}".replace("a / t", "a % t")))
    assert fixed.startswith(f"namespace lib {{\n{added}\n") and "#else\n  return a / t;" in fixed
    assert "send it upstream" in run_cli("fix", *pair.write(TILES, TILES.replace("/", "%")).arguments).stderr


@pytest.mark.parametrize("symbol", ["kAlign", "padded"])
def test_edits_that_were_made_to_match_go_together(pair, symbol):
    old = "constexpr int kAlign = 16;\nconstexpr int kSame = kAlign;\ninline int padded(int n) { return n + kSame; }"
    pair.write(old, old.replace("16", "128").replace("+ kSame", "+ kSame / 8"))
    pair.fix(next(found.id for found in pair.check().findings if found.symbol == symbol), write=True)
    assert pair.check().drop_in.differing == ()


def test_functions_that_share_a_field_go_together(pair):
    old = "struct A {\n  int v;\n  void set(int n) { v = n; }\n  int other();\n  int get() { return v; }\n};"
    pair.write(old, old.replace("v = n", "v = n * 8").replace("return v", "return v / 8"))
    pair.fix(next(found.id for found in pair.check().findings if found.symbol == "A::get"), write=True)
    assert pair.check().drop_in.differing == ()


def test_an_edit_on_the_line_of_a_waived_one_is_named_as_left(pair):
    old = "inline int a() { return 1; } inline int b() { return 2; }"
    result = pair.write(old, old.replace("1", "3").replace("2", "4"), waiver("a")).fix()
    assert result.patch == "" and "is waived" in result.left[0].reason


def test_a_used_name_beside_an_edit_is_not_taken_away(pair):
    pair.write(
        "enum E {\n  a = 1,\n};",
        "enum E {\n  a = 2,\n  b = 3,\n};",
        CONFIG + 'verify.upstream.sources = ["test/*.cu"]\n',
    )
    write_tree(pair.fork, {"test/a.cu": "#include <lib.h>\nint x = b;\n"})
    result = pair.fix()
    assert result.patch == "" and "uses `b`" in result.left[0].reason


def test_a_removed_empty_header_comes_back_by_the_patch(pair):
    pair.write({"lib.h": "int a();", "empty.h": ""}, "int a();")
    (pair.base / "include/empty.h").write_text("")
    pair.apply(pair.fix().patch)
    assert (pair.fork / "include/empty.h").exists()


def test_an_edit_that_a_waived_one_may_match_is_left(pair):
    old = "constexpr int kAlign = 16;\ninline int padded(int n) { return n + kAlign; }"
    result = pair.write(old, old.replace("16", "128").replace("+ kAlign", "+ kAlign / 8"), waiver("padded")).fix()
    assert result.patch == "" and "is waived" in result.left[0].reason


def test_a_waived_body_stays_while_its_head_is_fixed(pair):
    pair.write(TILES, TILES.replace("8", "16").replace("a / t", "a % t"), waiver("tiles", "body_changed"))
    assert pair.fix(write=True).passed
    assert "t = 8" in pair.text() and "a / t" not in pair.text()


def test_backends_without_a_common_macro_keep_what_they_have(pair):
    config = CONFIG.replace('"xe"]', '"xe", "hip"]') + 'profile.hip = { against = "cxx", defines = ["HIP"] }\n'
    result = pair.write("constexpr int lanes = 32;", "constexpr int lanes = 64;", config).fix()
    assert result.patch == "" and "no guard" in result.left[0].reason


def test_a_name_that_the_forks_own_programs_use_stays(pair):
    config = CONFIG + 'verify.upstream.sources = ["test/*.cu"]\n'
    pair.write("int a();", "#define SHARED static\n#define OTHER 1\nint a();", config)
    write_tree(pair.fork, {"test/a.cu": "#include <lib.h>\nSHARED int x;\n#ifdef XE\nint y = OTHER;\n#endif\n"})
    assert pair.fix(write=True).passed
    assert pair.text() == "#define SHARED static\n#if defined(XE)\n#define OTHER 1\n#endif\nint a();"


def test_a_wrapper_that_takes_a_name_of_the_c_library_becomes_the_backends(pair):
    user = "inline int __ffs(int);\n%sinline int lowest(int v) { return %s(v); }"
    new = {
        "lib.h": user % ('#include "w.h"\n', "ffs"),
        "w.h": "inline int __ffs(int);\ninline int ffs(int v) { return __ffs(v); }",
    }
    pair.write(user % ("", "__ffs"), new, CONFIG + 'wrappers = { ffs = "__ffs" }\n').fix(write=True)
    assert "#else\ninline int lowest(int v) { return __ffs(v); }" in pair.text()
    assert not [found for found in pair.check().failing if found.category == "leaked"]


def test_a_header_behind_a_link_is_patched_once(pair):
    pair.write("constexpr int k = 1;", "constexpr int k = 2;")
    for tree in (pair.base, pair.fork):
        (tree / "include/alias.h").symlink_to("lib.h")
    pair.apply(pair.fix().patch)
    assert pair.check().passed and (pair.fork / "include/alias.h").is_symlink()


def test_many_edits_of_one_header_are_each_fixed_in_its_style(pair):
    old = "\n".join(f"constexpr int k{n} = {n};\nint f{n}();" for n in range(70))
    fixed = pair.fixed(in_lib(old), "#ifdef XE\nint own();\n#endif\n" + in_lib(old.replace("= ", "= 1")))
    assert fixed.count("#ifdef XE") == 71


def test_all_guards_an_include_of_the_wrappers_that_another_header_has_brought_in(pair):
    user = '#include "core.h"\n%sinline int lowest(int v) { return %s(v); }'
    old = {"core.h": "inline int __low(int);", "lib.h": user % ("", "__low")}
    new = {
        "core.h": 'inline int __low(int);\n#include "w.h"',
        "w.h": "inline int __low(int);\ninline int low(int v) { return __low(v); }",
        "lib.h": user % ('#include "w.h"\n', "low"),
    }
    pair.write(old, new, CONFIG + 'wrappers = { low = "__low" }\n').fix(everything=True, write=True)
    assert pair.check().drop_in.differing == ("include/core.h",)
