"""Seeded properties of the resolvers and of the wrapper mapping."""

from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from forksync.cxx.tokens import not_code
from forksync.merge.hunks import ConflictHunk
from forksync.merge.resolvers.align import realign


def seeded(examples):
    return settings(max_examples=examples, derandomize=True, database=None, deadline=None)


FRAGMENTS = (
    *("threadIdx.x", "gridDim.y", "__syncwarp", "__shfl_sync", "__ffs", "gridDim", "x", "int", "return", "1", "é"),
    *("(", ")", "()", "(a, b, c)", ",", ";", ".", "->", "::", "&", "=", "<", ">", " ", " ", "\n", "\r\n", "\\\n"),
    *("//", "/*", "*/", '"', "'", 'R"(', ')"', "#define ", "#if ", "##"),
)
soup = st.lists(st.sampled_from(FRAGMENTS), max_size=25).map("".join)
STATEMENTS = ("a{} = threadIdx.x;", "b{} = __shfl_sync(m, v, 0);", "c{}(); __syncwarp();", "d{}();", "e{} = gridDim.y;")


@seeded(600)
@given(soup)
def test_wrapping_any_text_maps_back_to_it(wrapping, text):
    wrapped = wrapping.apply(text).text
    assert wrapping.wrappers.map_back(wrapped) == text
    assert wrapping.apply(wrapped).text == wrapped
    assert [found[0] for found in not_code(wrapped)] == [found[0] for found in not_code(text)]


@seeded(100)
@given(st.lists(st.sampled_from(STATEMENTS), min_size=1, max_size=8))
def test_wrapping_plain_code_leaves_no_builtin(wrapping, statements):
    text = "\n".join(statement.format(at) for at, statement in enumerate(statements))
    wrapped = wrapping.apply(text).text
    assert not wrapping.has_builtins(wrapped)
    assert wrapping.apply(wrapping.wrappers.map_back(wrapped)).text == wrapped


def edited(lines, edits, name):
    """Each line is kept, replaced, deleted, or followed by a new one."""
    result = []
    for at, (line, edit) in enumerate(zip(lines, edits, strict=True)):
        new = f"{name}{at} = threadIdx.x;"
        result += {"keep": [line], "replace": [new], "delete": [], "insert": [line, new]}[edit]
    return result


def body(lines):
    return "void f() {\n" + "".join(f"{line}\n" for line in lines) + "}\n"


edits = st.sampled_from(["keep", "keep", "keep", "replace", "delete", "insert"])
rows = st.lists(st.tuples(st.sampled_from(STATEMENTS), edits, edits, st.booleans()), min_size=1, max_size=9)


@seeded(120)
@given(rows)
def test_a_fork_that_only_wraps_and_trims_gets_exactly_upstream(merge_text, wrapping, rows):
    lines = [statement.format(at) + " " * blank for at, (statement, _, _, blank) in enumerate(rows)]
    fork = wrapping.apply(body(line.rstrip() for line in lines)).text
    upstream = body(edited(lines, [row[1] for row in rows], "upstream"))
    merged, _ = merge_text(body(lines), fork, upstream)
    assert merged is not None
    assert wrapping.wrappers.map_back(merged).split() == upstream.split()
    kept = [
        line for line in fork.splitlines() if wrapping.wrappers.map_back(line) in map(str.rstrip, upstream.splitlines())
    ]
    assert set(kept) <= set(map(str.rstrip, merged.splitlines()))


@seeded(200)
@given(rows)
def test_no_edit_of_either_side_is_lost_or_invented(merge_text, wrapping, rows):
    lines = [statement.format(at) + " " * blank for at, (statement, _, _, blank) in enumerate(rows)]
    ours = [line.rstrip() for line in edited(lines, [row[1] for row in rows], "fork")]
    theirs = edited(lines, [row[2] for row in rows], "upstream")
    merged, _ = merge_text(body(lines), wrapping.apply(body(ours)).text, body(theirs))
    if any({row[1], row[2]} in ({"replace"}, {"insert"}) for row in rows):
        assert merged is None
    if merged is not None:
        base, fork, upstream = (Counter(map(str.rstrip, side)) for side in (lines, ours, theirs))
        result = list(map(str.rstrip, wrapping.wrappers.map_back(merged).splitlines()[1:-1]))
        assert Counter(result) == (fork & upstream) + (fork - base) + (upstream - base)
        for side in (ours, list(map(str.rstrip, theirs))):
            assert [line for line in result if line in side] == [line for line in side if line in result]


repetitive = st.lists(st.sampled_from(["}\n", "} \n", "\n", "a\n", "a \n", "b\n"]), max_size=7).map(tuple)


@seeded(600)
@given(repetitive, repetitive, repetitive)
def test_realigning_repeated_lines_is_symmetric_and_keeps_a_lone_change(base, fork, upstream):
    def settled(*sides):
        pieces = realign(ConflictHunk(*sides), str.strip)
        return (
            None if pieces is None or any(isinstance(p, ConflictHunk) for p in pieces) else [p.strip() for p in pieces]
        )

    assert settled(base, fork, upstream) == settled(base, upstream, fork)
    assert settled(base, base, upstream) in (None, [line.strip() for line in upstream])
    assert settled(base, fork, fork) in (None, [line.strip() for line in fork])


DECLARATIONS = ("struct {} {{\n}};\n", "template <class T>\nvoid {}(T) {{\n}}\n", "#define {} 1\n", "using {} = int;\n")
declarations = st.dictionaries(st.sampled_from("ABCDE"), st.sampled_from(DECLARATIONS), min_size=1, max_size=3)


@seeded(120)
@given(declarations, declarations)
def test_additions_keep_each_declaration_once(merge_text, ours, theirs):
    def header(added):
        return "namespace n {\nint a;\n" + "".join(form.format(name) for name, form in added.items()) + "int z;\n}\n"

    merged, _ = merge_text(header({}), header(ours), header(theirs))
    if any(ours[name] != theirs[name] for name in ours.keys() & theirs.keys()):
        assert merged is None
    else:
        assert sorted(merged.splitlines()) == sorted(header(ours | theirs).splitlines())
        assert all(form.format(name) in merged for name, form in (ours | theirs).items())
