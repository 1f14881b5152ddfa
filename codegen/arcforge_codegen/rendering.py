"""The Jinja environment behind every generated file."""

import re
from collections.abc import Iterable
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

Sources = dict[str, str]
"""Generated files: text by path, relative and with forward slashes."""


def c_array(values: Iterable[Any], indent: int = 4, form: str = "%d") -> str:
    """The integers of an array initialiser, wrapped and indented."""
    # textwrap takes ten times as long.
    lines = re.findall(rf"\S.{{0,{109 - indent}}}(?= |$)", ", ".join(form % value for value in values))
    return "\n".join(" " * indent + line for line in lines)


def largest_divisor(number: int, most: int) -> int:
    return max(divisor for divisor in range(1, most + 1) if number % divisor == 0)


def c_string(text: str) -> str:
    """A C string literal that is safe in code and in comments: all but plain characters are escaped."""
    plain = (
        chr(b) if b < 128 and (chr(b).isalnum() or chr(b) in " _-.,:()+") else f"\\{b:03o}"
        for b in text.encode()
    )
    return f'"{"".join(plain)}"'


_environment = Environment(
    loader=PackageLoader("arcforge_codegen"),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_environment.filters.update(c_array=c_array, c_string=c_string, largest_divisor=largest_divisor)


def render(template: str, **values: Any) -> str:
    """Render `templates/<template>`."""
    return _environment.get_template(template).render(values)


def render_folder(folder: str, **values: Any) -> Sources:
    """Every file under `templates/<folder>`, by its path there. Only `.j2` files are rendered."""
    assert _environment.loader is not None
    return {
        name.removeprefix(f"{folder}/").removesuffix(".j2"): (
            render(name, **values)
            if name.endswith(".j2")
            else _environment.loader.get_source(_environment, name)[0]
        )
        for name in _environment.list_templates()
        if name.startswith(f"{folder}/")
    }
