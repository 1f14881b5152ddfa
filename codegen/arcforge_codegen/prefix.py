"""A library under another name than `arcforge`, so that two can share one firmware."""

import re

from arcforge_codegen.errors import CodegenError
from arcforge_codegen.rendering import Sources

DEFAULT_PREFIX = "arcforge"

# PREFIX.h is a header of the C library, PREFIX_t one of its types, or the target's name is CMake's own.
_TAKEN = re.compile(
    "assert|complex|ctype|errno|features|fenv|float|inttypes|iso646|limits|locale|math|setjmp|signal|string|"
    "strings|tgmath|threads|time|uchar|unistd|wchar|wctype|std(align|arg|atomic|bool|def|int|io|lib|noreturn)|"
    r"u?int(ptr|max|(_least|_fast)?\d+)|s?size|ptrdiff|clock|l*div|fpos|double|mode|off|id|key|dev|timer|"
    "all|clean|help|install|package|test|c|m"
)
_NAME = re.compile(DEFAULT_PREFIX, re.IGNORECASE)
# Strings hold the user's names of classes and channels, which stay. Those of a directive are ours.
_IN_C = re.compile(
    rf'(?P<start>^#\s*(?:include|error)\s*")?(?P<name>\b{DEFAULT_PREFIX})(?=_|\.[ch]\b)|"(?:[^"\\\n]|\\.)*"',
    re.IGNORECASE | re.MULTILINE,
)


def check_prefix(prefix: str) -> str:
    if not re.fullmatch("[a-z](_?[a-z0-9]){0,23}", prefix):
        raise CodegenError("a prefix must be a short C name in lower case, such as series_arc")
    if _TAKEN.fullmatch(prefix) or prefix.startswith(f"{DEFAULT_PREFIX}_"):
        raise CodegenError(
            "this prefix would clash with names of C, CMake or another library; choose another"
        )
    return prefix


def with_prefix(sources: Sources, prefix: str) -> Sources:
    """A library's `sources`, with `prefix` in its symbols, macros, file names and build targets."""
    check_prefix(prefix)

    def in_same_case(name: str) -> str:
        return prefix.upper() if name.isupper() else prefix

    def in_c(found: re.Match[str]) -> str:
        return (found["start"] or "") + in_same_case(found["name"]) if found["name"] else found[0]

    def everywhere(text: str) -> str:
        return _NAME.sub(lambda found: in_same_case(found[0]), text)

    return {
        everywhere(path): _IN_C.sub(in_c, text) if path.endswith((".c", ".h")) else everywhere(text)
        for path, text in sources.items()
    }
