"""Questions about a class as a whole: its layout, its traits, and the expressions that it takes part in."""

from collections.abc import Iterator, Sequence

from forksync.api.model.frozen import Ability
from forksync.api.model.symbols import Symbol
from forksync.probe.instances.instance import Instance
from forksync.probe.instances.samples import ARITHMETIC
from forksync.probe.questions.question import Form, Question, Topic
from forksync.probe.questions.values import observers, public_fields

_TRAITS: dict[str, Topic | Ability] = {
    "__is_constructible({0})": Ability.DEFAULT,
    "__is_constructible({0}, const {0} &)": Ability.COPY,
    "__is_constructible({0}, {0} &&)": Ability.MOVE,
    "__is_assignable({0} &, const {0} &)": Ability.COPY_ASSIGN,
    "__is_assignable({0} &, {0} &&)": Ability.MOVE_ASSIGN,
    "__is_destructible({0})": Ability.DESTROY,
    "__is_trivially_copyable({0})": Topic.TRIVIAL_COPY,
    "__is_aggregate({0})": Topic.AGGREGATE,
    "__is_trivially_destructible({0})": Topic.PROMISE,
    "__is_nothrow_destructible({0})": Topic.PROMISE,
    "__is_standard_layout({0})": Topic.STANDARD_LAYOUT,
    "__is_empty({0})": Topic.PROMISE,
    "__is_nothrow_constructible({0}, {0} &&)": Topic.MINOR_PROMISE,
}
_EXPRESSIONS = (
    *("x + 1", "x * 1.0f", "2.0 * x", "x + x", "x == x", "x != x", "x < x", "x == 0", "x < 1.0f", "x << 1", "x & 1"),
    *(
        "-x",
        "!x",
        "&x",
        "*x",
        "x[0]",
        "(x, 1)",
        "x && true",
        "(x ? 1 : 2)",
        "(true ? x : 1)",
        "x = x",
        "x = 0",
        "x = {}",
    ),
)
OVERLOADED = (
    "float floor_(float); double floor_(double); long double floor_(long double); int abs_(int); long abs_(long);"
)
TAKE = "template <class T> constexpr T receive_(T value) { return value; }"
_FIELDS = 8


def instantiation(instance: Instance) -> tuple[Question, Question]:
    """Asks whether an instance of a class compiles, and which definition it selects."""
    symbol, name = instance.symbol, instance.name
    completes = Question(Form.NUMBER, f"sizeof({name}) > 0", symbol, Topic.INSTANTIATION)
    return completes, Question(Form.TYPE, name, symbol, Topic.INSTANTIATION)


def layout(class_: Symbol, name: str) -> Iterator[Question]:
    yield Question(Form.NUMBER, f"sizeof({name})", class_, Topic.LAYOUT)
    yield Question(Form.NUMBER, f"alignof({name})", class_, Topic.LAYOUT)


def shape(instance: Instance) -> Iterator[Question]:
    """Asks for a class's field offsets and type traits, which follow from its fields, bases and special members."""
    class_, name = instance.symbol, instance.handle
    for field in public_fields(class_)[:_FIELDS]:
        yield Question(Form.NUMBER, f"__builtin_offsetof({name}, {field.name})", class_, Topic.LAYOUT)
    yield from (Question(Form.NUMBER, trait.format(name), class_, topic) for trait, topic in _TRAITS.items())


def gained_bases(instance: Instance, new: Symbol) -> Iterator[Question]:
    """Asks about new base classes that are empty tags, since programs that dispatch on a tag notice them."""
    had = {ancestor.symbol for ancestor in instance.symbol.ancestors}
    for base in new.ancestors:
        if base.symbol not in had and not (base.is_templated or base.parent or base.is_internal or base.members):
            yield Question(
                Form.NUMBER, f"!__is_base_of(::{base.symbol}, {instance.handle})", instance.symbol, Topic.MINOR_PROMISE
            )


def initialisers(class_: Symbol, name: str) -> Iterator[Question]:
    """Asks which fields the values of a braced list fill, and what an empty list leaves in them."""
    fields = {field.name: class_.member(field) for field in public_fields(class_)[:_FIELDS]}
    for part in observers(class_):
        about = fields.get(part[1:].removesuffix("[0]"), class_)
        yield Question(Form.NUMBER, f"{name}{{}}{part}", about)
        for count in range(1, min(len(fields), 3) + 1):
            listed = ", ".join(str(3 + 2 * at) for at in range(count))
            yield Question(Form.NUMBER, f"{name}{{{listed}}}{part}", class_, Topic.OBSERVATION)


def inherited_results(class_: Symbol, name: str) -> Iterator[Question]:
    """Asks for `::value` and `::type`, which a trait often inherits from a class outside the tree."""
    if class_.signature.bases:
        if "value" not in class_.members:
            yield Question(Form.NUMBER, f"{name}::value", class_)
        if "type" not in class_.members:
            yield Question(Form.TYPE, f"{name}::type", class_)


def defaults(instance: Instance) -> Iterator[Question]:
    """Asks whether an instance is the same with its defaults written out, since clang prints no default argument."""
    if (
        instance.written is not None
        and instance.written < len(instance.head)
        and not instance.symbol.signature.arguments
    ):
        in_full = f"{instance.path}<{', '.join(filter(None, instance.arguments))}>"
        yield Question(Form.NUMBER, f"__is_same({instance.name}, {in_full})", instance.symbol, Topic.PROMISE)


def expressions(class_: Symbol, name: str, others: Sequence[str]) -> Iterator[Question]:
    """Asks about built-in operators and conversions, which a new member or base can take over or make ambiguous."""
    conversions = [f"receive_<{type_}>(x)" for type_ in (*ARITHMETIC[:8], *others)]
    casts = [f"static_cast<{type_}>(x)" for type_ in ARITHMETIC[:5]]
    for text in (*_EXPRESSIONS, *conversions, *casts, "floor_(x)", "abs_(x)"):
        yield Question(Form.CALL, f"({text})", class_, statements=f"auto &x = any<{name} &>();")
    for text in (*conversions[:5], "x + 1", "x == x"):
        yield Question(Form.CALL, text, class_, Topic.OBSERVATION, f"{name} x{{3}};", evaluates=True)
