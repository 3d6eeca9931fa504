"""Two of the fork's headers that define the same name are broken only if some header includes both."""

import pytest

BASE = {"lib.h": "struct Shared {};"}
SCHEDULER = "struct Scheduler { int %s; };\ninline int size(Scheduler s) { return s.%s; }"


def scheduler(field, used=None):
    return SCHEDULER % (field, used or field)


def faults(trees, backend, own):
    return [(one.rule, one.path, one.message) for one in trees.serious(BASE, BASE | own, backend)]


@pytest.mark.parametrize("guard", ["XE", "XE_DEVICE"])
def test_alternatives_and_their_users_are_sound(trees, backend, guard):
    own = {f"{name}.h": scheduler(name) for name in "abc"}
    own["user.h"] = '#include "b.h"\ninline int first(Scheduler s) { return s.b; }'
    assert not faults(trees, backend, {name: f"#ifdef {guard}\n{text}\n#endif" for name, text in own.items()})


def test_an_alternative_may_need_a_header_that_it_does_not_include(trees, backend):
    own = {"a.h": scheduler("a"), "b.h": scheduler("b"), "c.h": "struct Tile {};", "d.h": scheduler("d") + "Tile f();"}
    assert not faults(trees, backend, own)


def test_an_error_of_its_own_is_reported(trees, backend):
    own = {"a.h": scheduler("a"), "b.h": scheduler("b", used="a")}
    [(rule, path, message)] = faults(trees, backend, own)
    assert (rule, path) == ("backend_header_broken", "include/b.h")
    assert "no member named 'a'" in message and "redefinition" not in message


@pytest.mark.parametrize(
    "own",
    [
        {"a.h": "struct S {};", "b.h": "struct S {};", "both.h": '#include "a.h"\n#include "b.h"'},
        {"a.h": "struct S {};", "b.h": '#include "a.h"\nstruct S {};'},
        {"own.h": "struct Shared {};"},
    ],
)
def test_a_clash_that_programs_meet_is_reported(trees, backend, own):
    [(rule, _, message)] = faults(trees, backend, own)
    assert rule == "backend_header_broken" and "redefinition" in message


def test_a_third_alternative_is_not_blamed_for_the_second(trees, backend):
    convert = "template <class T> auto convert(T value) { return value; }\n"
    own = {"a.h": convert, "b.h": convert + "Unknown broken();", "c.h": convert}
    assert [path for _, path, _ in faults(trees, backend, own)] == ["include/b.h"]
