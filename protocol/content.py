"""Message contents: immutable, and the same after the wire or the trace.

In one process a receiver gets the sender's very object; across hosts it gets a copy made from
JSON. Both must give one history. So a class's field types are checked for mutability when it is
defined. A class of plain fields always comes back exactly and is never checked again; any other
(a validator, an enum, a nested content) makes the round trip each time it is sent. Whatever else
an object could tell of its past, such as which fields were given, follows from its values alone.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from functools import cached_property, wraps
from inspect import getattr_static
from types import NoneType
from typing import TYPE_CHECKING, Any, Self, TypeVar
from uuid import UUID

from pydantic import BaseModel, ConfigDict, GetCoreSchemaHandler, ValidationError
from pydantic_core import CoreSchema

from ..errors import ContentError
from .annotations import SCALARS, Frozen, is_plain, leaves
from .mapping import ContentMapping
from .validation import adapt

_IMMUTABLE = (*SCALARS, bytes, Enum, Decimal, date, time, timedelta, UUID)
_INSTEAD = {
    "list": "a tuple such as tuple[int, ...], which also takes a list",
    "set": "a sorted tuple",
    "frozenset": "a sorted tuple, since a set's order differs between processes",
    "dict": "Mapping[K, V], which takes a dict and keeps its pairs read-only",
    "Mapping": "a mapping of stated types, such as Mapping[str, int]",
    "ndarray": "comity.Array",
    "tuple": "a tuple of a stated type, such as tuple[int, ...]",
}
_SHOWN = 200


class Content(BaseModel):
    """What a message says. Subclass it with typed fields, as any pydantic model.

    Fields may be numbers, text, `Literal`s, enums, dates, typed tuples, `Mapping[K, V]`,
    `comity.Array`, other contents, and unions of these. A float may be infinite, but not NaN.

    Raises:
        ContentError: When a subclass is defined with a field that could change, such as a list.
    """

    # What cached properties have found. It is kept apart from the fields, which it would change.
    __slots__ = ("_found",)

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        validate_default=True,
        # Only so that such a field is refused below, with advice that fits.
        arbitrary_types_allowed=True,
        # A length limit also makes pydantic refuse text that is not valid Unicode.
        str_max_length=100_000_000,
        ser_json_bytes="base64",
        val_json_bytes="base64",
        # JSON has no infinity. The text "Infinity" is what other tools cast to one.
        ser_json_inf_nan="strings",
    )

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        schema = handler(source)
        adapt(cls, schema, handler)
        return schema

    @classmethod
    def __pydantic_on_complete__(cls) -> None:
        if cls.__base__ is BaseModel:
            return
        config = cls.model_config
        if not config.get("frozen") or config.get("extra") == "allow" or cls.__private_attributes__:
            raise ContentError(f"{cls.__name__} must stay frozen, with no extra or private fields")
        for name, field in cls.model_fields.items():
            for leaf in leaves(field.rebuild_annotation()):
                if leaf is not Frozen:
                    _refuse_mutable(leaf, f"{cls.__name__}.{name}")
                elif cls.__eq__ is BaseModel.__eq__:
                    cls.__eq__ = _equal  # type: ignore[method-assign,assignment]
        for base in cls.__mro__:
            for name, member in list(vars(base).items()):
                if isinstance(member, cached_property) and getattr_static(cls, name) is member:
                    setattr(cls, name, _cached_if_immutable(member.func))

    @classmethod
    def model_construct(cls, _fields_set: set[str] | None = None, **values: Any) -> Self:
        """Make a content. Unlike pydantic's own, this validates: unchecked values could change.

        Args:
            _fields_set: Is ignored.
            **values: The fields.
        """
        return cls(**values)

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """Make a validated copy.

        Args:
            update: The fields to replace, by name.
            deep: Makes no difference, since no part of a content can change.

        Returns:
            The copy.
        """
        return self.model_validate({**_fields(self), **(update or {})}, by_name=True)

    @property
    def model_fields_set(self) -> set[str]:
        """The fields that differ from their defaults. A message does not say which were given."""
        fields = type(self).model_fields
        return {
            name
            for name, value in _fields(self).items()
            if _comparable(value) != _comparable(fields[name].default)
        }

    if not TYPE_CHECKING:  # so that checkers see pydantic's own signatures
        copy = model_copy

        def model_dump(self, **options):
            """Give the fields as a dict. `exclude_unset` leaves out those at their defaults."""
            return super().model_dump(**_by_value(options))

        def model_dump_json(self, **options):
            """Give the fields as JSON. `exclude_unset` leaves out those at their defaults."""
            return super().model_dump_json(**_by_value(options))

        @classmethod
        def model_validate_json(cls, json_data, **options):
            """Read a content from its JSON."""
            if options:
                return super().model_validate_json(json_data, **options)
            return from_json(cls, json_data)

    def __hash__(self) -> int:
        return _hash(self)

    def __deepcopy__(self, memo: dict[int, Any] | None = None) -> Self:
        return self


Kind = TypeVar("Kind", bound=Content)

#: Classes known to need no check when sent.
PLAIN: set[type] = {NoneType}


def vet(content: object) -> None:
    """Check a content that is about to be sent, and note its class in `PLAIN` if it is so.

    Args:
        content: What an agent gave.

    Raises:
        ContentError: If it is not a Content, or would not come back exactly from its JSON.
    """
    if not isinstance(content, Content):
        given = f"the class {content.__name__}" if isinstance(content, type) else f"{content!r:.60}"
        raise ContentError(f"a message's content must be a comity.Content or None, not {given}")
    kind = type(content)
    if _has_plain_fields(kind):
        PLAIN.add(kind)
        return
    try:
        copy = from_json(kind, to_json(content))
    except ValueError as error:
        raise ContentError(f"{kind.__name__} cannot be read back from its JSON: {error}") from None
    for name, sent in _fields(content).items():
        if not _identical(sent, received := getattr(copy, name)):
            raise ContentError(
                f"{kind.__name__}.{name}: {sent!r:.{_SHOWN}} would arrive as "
                f"{received!r:.{_SHOWN}}{_advice(sent, received)}"
            )


def to_json(content: Content) -> bytes:
    """Give a content in the form that the wire and the trace share."""
    return content.__pydantic_serializer__.to_json(content)


def all_to_json(contents: Sequence[Any]) -> list[bytes | None]:
    """`to_json` for many contents, among which None stays None."""
    if len(kinds := set(map(type, contents))) == 1 and NoneType not in kinds:
        return list(map(contents[0].__pydantic_serializer__.to_json, contents))
    return [None if content is None else to_json(content) for content in contents]


def from_json(kind: type[Kind], text: str | bytes) -> Kind:
    """Read what `to_json` gave.

    Args:
        kind: The content's class.
        text: Its JSON.

    Returns:
        The content.

    Raises:
        ValidationError: If the JSON does not fit the class.
    """
    content: Kind
    try:
        content = kind.__pydantic_validator__.validate_json(text)
    except ValidationError as error:
        if error.errors()[0]["type"] != "json_invalid":
            raise
        try:  # pydantic writes a whole number of any length, but reads only 4,300 digits
            values = json.loads(text, parse_int=lambda digits: int(Decimal(digits)))
        except (ValueError, RecursionError):
            raise error from None
        content = kind.__pydantic_validator__.validate_python(values)
    return content


def _fields(content: Content) -> dict[str, Any]:
    return {name: getattr(content, name) for name in type(content).model_fields}


def _by_value(options: dict[str, Any]) -> dict[str, Any]:
    if options.pop("exclude_unset", False):
        options["exclude_defaults"] = True
    return options


def _cached_if_immutable(method: Callable[[Any], Any]) -> property:
    """A cached list would be one list for a content's receivers in one process, and no others."""

    @wraps(method)
    def get(content: Any) -> Any:
        if not hasattr(content, "_found"):
            object.__setattr__(content, "_found", {})
        if method in content._found:
            return content._found[method]
        value = method(content)
        if _is_immutable(value):
            content._found[method] = value
        return value

    return property(get)


def _is_immutable(value: Any) -> bool:
    if isinstance(value, tuple | frozenset | ContentMapping):
        return all(map(_is_immutable, value.items() if isinstance(value, dict) else value))
    if hasattr(value, "flags"):  # NumPy's scalars and arrays
        return not value.flags.writeable
    return isinstance(value, (*_IMMUTABLE, Content))


def _equal(content: Content, other: object) -> bool:
    return type(other) is type(content) and _comparable(content) == _comparable(other)


def _comparable(value: Any) -> Any:
    # An array's own `==` gives an array, and it has no hash.
    if isinstance(value, Content):
        return type(value), *map(_comparable, _fields(value).values())
    if isinstance(value, tuple):
        return tuple(map(_comparable, value))
    if isinstance(value, dict):
        return {key: _comparable(part) for key, part in value.items()}
    return (value.dtype.name, value.shape, value.tobytes()) if hasattr(value, "tobytes") else value


def _hash(value: Any) -> int:
    # A class and None hash by their addresses, which would order a set differently on each host.
    if isinstance(value, Content):
        return hash((type(value).__name__, *map(_hash, _fields(value).values())))
    if isinstance(value, tuple):
        return hash(tuple(map(_hash, value)))
    if isinstance(value, dict):
        return hash(frozenset(map(_hash, value.items())))
    return 0 if value is None else hash(_comparable(value))


def _refuse_mutable(leaf: Any, where: str) -> None:
    if isinstance(leaf, TypeVar):
        return
    if not (isinstance(leaf, type) and issubclass(leaf, (*_IMMUTABLE, Content))):
        name = getattr(leaf, "__name__", str(leaf))
        instead = _INSTEAD.get(name, "numbers, text, typed tuples, mappings or a nested Content")
        raise ContentError(f"{where}: {name} could change after it is sent; use {instead}")


def _has_plain_fields(kind: type[Content]) -> bool:
    hooks, schema = kind.__pydantic_decorators__, "__get_pydantic_core_schema__"
    customised = (
        kind.model_config != Content.model_config
        or kind.__pydantic_custom_init__
        or kind.__pydantic_post_init__
        or getattr_static(kind, schema) is not vars(Content)[schema]
        or hooks.validators
        or hooks.root_validators
        or hooks.field_validators
        or hooks.model_validators
        or hooks.field_serializers
        or hooks.model_serializers
        or hooks.computed_fields
    )
    return not customised and all(
        not (field.validation_alias or field.serialization_alias)
        and not (field.exclude or field.exclude_if or field.validate_default is False)
        and is_plain(field.rebuild_annotation())
        for field in kind.model_fields.values()
    )


def _identical(sent: Any, received: Any) -> bool:
    if type(sent) is not type(received):
        return False
    if isinstance(sent, Content):
        return all(map(_identical, _fields(sent).values(), _fields(received).values()))
    if isinstance(sent, ContentMapping):
        return _identical(tuple(sent.items()), tuple(received.items()))
    if isinstance(sent, tuple):
        return len(sent) == len(received) and all(map(_identical, sent, received))
    if hasattr(sent, "tobytes"):
        return not sent.flags.writeable and _comparable(sent) == _comparable(received)
    # `==` overlooks the sign of a zero, a Decimal's exponent, and a time's zone and fold.
    if isinstance(sent, float | Decimal | datetime | time) and repr(sent) != repr(received):
        return False
    return isinstance(sent, _IMMUTABLE) and sent == received


def _advice(sent: Any, received: Any) -> str:
    if isinstance(sent, datetime | time) and type(sent) is type(received):
        return "; send it in UTC or at a fixed offset, with fold=0, and a zone's name as text"
    return ""
