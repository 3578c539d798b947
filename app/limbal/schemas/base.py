"""The base class of the JSON schemas."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field


class Model(BaseModel):
    # A command uses few of the schemas, so each is built on its first use.
    model_config = ConfigDict(use_attribute_docstrings=True, defer_build=True)


def define_optional_field(description: str | None = None) -> Any:
    """A field that defaults to None and is then omitted from the JSON."""
    return Field(None, description=description, exclude_if=lambda value: value is None)
