"""Reads the recipe of any trainer."""

import tomllib
from pathlib import Path

from pydantic import BaseModel, ValidationError

from limbal.errors import ConfigurationError


def read_recipe[Recipe: BaseModel](schema: type[Recipe], bundled_directory: Path, name_or_path: str) -> Recipe:
    """Return the recipe of that name in `bundled_directory`, or else that of a TOML file."""
    bundled = bundled_directory / f"{name_or_path}.toml"
    path = bundled if bundled.is_file() else Path(name_or_path)
    try:
        return schema.model_validate(tomllib.loads(path.read_text("utf-8")))
    except (OSError, tomllib.TOMLDecodeError, ValidationError) as error:
        raise ConfigurationError(f"The recipe {name_or_path} cannot be loaded: {error}") from None
