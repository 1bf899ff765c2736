"""The README's first screen shows what `make demo` prints."""

from tests.support.programs import ROOT
from tests.support.walkthrough import Reader, steps


def test_the_first_screen_is_the_demo_and_its_output(programs):
    first = steps("README.md")[0]
    command, _, shown = first.text.removeprefix("$ ").partition("\n")
    Reader(programs).follow(first._replace(language="sh", text=f"{command}\n", shown=shown))

    recipe = programs.command("make", "--dry-run", "--no-print-directory", "-C", ROOT, "demo")
    assert recipe.stdout.splitlines()[-1] == f".venvs/demo/bin/{command}"


def test_the_demos_program_never_imports_otelhooks(programs):
    programs.use("demo")
    example = ROOT / "examples" / "support_agent.py"
    imports = programs.command(programs.interpreter, "-X", "importtime", example).stderr
    assert "langchain" in imports
    assert "otelhooks" not in imports
