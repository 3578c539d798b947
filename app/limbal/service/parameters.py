"""Merges the parameters of a request's query, form fields and JSON keys. None is ignored."""

from collections.abc import Iterable, Iterator
from urllib.parse import parse_qsl

from limbal.errors import InvalidParameter
from limbal.schemas.parameters import ImageParameters, parse_parameters
from limbal.service.forms import Field


def merge_parameters[T: ImageParameters](parameter_type: type[T], query: bytes, fields: Iterable[Field]) -> T:
    """Raises `InvalidParameter` for a name that is unknown, or whose values are invalid or differ."""

    def parse_value(name: str, value: object) -> object:
        parsed = getattr(parse_parameters(parameter_type, values | {name: value}), name)
        return frozenset(parsed) if name == "include" else parsed

    values: dict[str, object] = {}
    for source in (parse_qsl(query.decode(errors="replace"), keep_blank_values=True), fields):
        for name, value in _join_include_values(source):
            if value is None and name in parameter_type.model_fields:
                continue  # generated clients send null for a parameter that is not set
            if name in values and parse_value(name, value) != parse_value(name, values[name]):
                raise InvalidParameter(f"`{name}`: The request gives two different values.")
            values[name] = value
    return parse_parameters(parameter_type, values)


def _join_include_values(fields: Iterable[Field]) -> Iterator[Field]:
    """`include` is a list, so repeating it within the query or the form adds items."""
    items = []
    for name, value in fields:
        if name == "include" and isinstance(value, str):
            items.append(value)
        else:
            yield name, value
    if items:
        yield "include", items
