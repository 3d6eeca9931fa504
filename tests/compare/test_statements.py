"""The fast path trusts the name that a statement is given, so in doubt it must have none."""

import pytest

from forksync.cxx.directives import Header
from forksync.parse.statements import statements

NAMES = {
    "struct alignas(2) Half final : Base<(1 < 2)> {};": ["Half"],
    "struct LIB_ALIGN(16) Row { int size() const; int a, b; };": ["Row", "size", "Row"],
    "template <template <class...> class A, bool B = (sizeof(int) < 8)> struct Pick;": ["Pick"],
    "template <> struct std::hash<Row>;": ["hash"],
    "template <class T> enable_if_t<T::size() == 2, T> both(T) noexcept(true) { return {}; }": ["both"],
    "template <class T, enable_if_t<T::rank >= 2, int> = 0> auto rank(T a) -> decltype(a.rank()) {}": ["rank"],
    '[[deprecated("use add()")]] __launch_bounds__(32) void sum(int *);': ["sum"],
    'template <class T> using red [[deprecated("old")]] = add<T>;': ["red"],
    "constexpr int kRows = Int{} / size<2>(Tile{});": ["kRows"],
    "Box::Box(int a) : first{a}, second{a} { grow(); }": ["Box"],
    "enum class Status { kGood, kBad };": ["Status", "Status"],
    "enum Colour { kRed };": ["", ""],
    "extern int rows, columns;": [""],
    "typedef Row (*Hook)(int);": [""],
    "const Row (&table)[3];": [""],
    "bool operator<(Row, Row);": [""],
    "DECLARE(Row) void after();": [""],
    "template <int N> enable_if_t<N < 2> few();": [""],
    "Int<Row{}> made() { return {}; }": [""],
    "using namespace cute;": [""],
}


@pytest.mark.parametrize(("code", "names"), NAMES.items())
def test_a_statement_has_its_own_name_or_none(code, names):
    assert [one.name for one in statements(Header(code)) if one.text] == names
