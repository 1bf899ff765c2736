"""A package's public names, each imported when it is first used.

They are declared once, in the package's `__init__.pyi`, which editors and type checkers read too.
"""


def declared_in_stub(package_file: str) -> dict[str, str]:
    """The module of each name that the stub exports, as `from module import name as name`."""
    with open(package_file + "i", encoding="utf-8") as stub:
        lines = [line.split() for line in stub if line.startswith("from ")]
    return {words[3]: words[1] for words in lines}
