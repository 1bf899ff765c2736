"""What stands between an HTTP client and its connection must not show."""

from pathlib import Path

READERS = Path(__file__).with_name("programs") / "readers.py"


def read(programs, how):
    programs.use("agents")
    return programs.command(programs.interpreter, READERS, how)


def test_a_watched_answer_reads_as_a_plain_one_does(programs):
    watched, plain = read(programs, "watched"), read(programs, "plain")
    assert watched.stdout.splitlines() == [plain.stdout.splitlines()[0], "4"]
    assert "otelhooks" not in watched.stderr


def test_the_connection_of_a_denied_stream_is_not_used_again(programs):
    assert read(programs, "denied").stdout.split() == ["2"]


def test_a_body_in_memory_is_guarded_whatever_holds_it(programs):
    assert read(programs, "unusual").stdout.split() == ["HookDenied"] * 4
