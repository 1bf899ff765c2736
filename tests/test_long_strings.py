"""A long program belongs in a file of a `programs/` folder, where ruff and editors can see it."""

import ast

from tests.support.programs import ROOT

MAX_LINES = 25


def long_strings(source):
    """The line on which each starts. Docstrings don't count."""
    nodes = list(ast.walk(ast.parse(source)))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    strings = (node for node in nodes if isinstance(node, ast.Constant | ast.JoinedStr))
    # The quotes are on lines of their own.
    long = (node for node in strings if node.end_lineno - node.lineno - 1 > MAX_LINES)
    return sorted({node.lineno for node in long if node not in docstrings})


def test_no_test_has_a_long_program_in_a_string():
    files = sorted((ROOT / "tests").rglob("*.py"))
    found = [
        f"{file.relative_to(ROOT)}:{line}"
        for file in files
        for line in long_strings(file.read_text(encoding="utf-8"))
    ]
    assert not found, "Move these to files:\n" + "\n".join(found)


def test_the_check_finds_a_string_or_an_f_string_that_is_one_line_too_long():
    def string(lines):
        return '"""\n' + "print({a})\n" * lines + '"""'

    assert long_strings(f"run({string(MAX_LINES + 1)})") == [1]
    assert long_strings(f"run(f{string(MAX_LINES + 1)})") == [1]
    assert long_strings(f"run({string(MAX_LINES)})") == []
    assert long_strings(string(MAX_LINES + 1)) == []
