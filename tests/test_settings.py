import pytest

from otelhooks.settings import SettingsError, load


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_an_argument_beats_the_environment_which_beats_the_file(folder, monkeypatch):
    (folder / "otelhooks.toml").write_text('slow_ms = 1\ncapture = "none"\nevents = "log"')
    monkeypatch.setenv("OTELHOOKS_SLOW_MS", "2")
    monkeypatch.setenv("OTELHOOKS_CAPTURE", "content")
    settings = load({"slow_ms": 3})
    assert settings.slow_ms == 3
    assert settings.capture == "content"
    assert settings.events == "log"


def test_pyproject_is_found_from_a_subfolder(folder, monkeypatch):
    (folder / "pyproject.toml").write_text('[tool.otelhooks]\nkanban = ["a.b:C"]')
    (folder / "src").mkdir()
    monkeypatch.chdir(folder / "src")
    assert load().kanban[0].target == "a.b:C"


@pytest.mark.parametrize(
    "saved",
    [
        b'\xef\xbb\xbfslow_ms = 5\r\n\r\ncapture = "none"\r\n',
        b'\n\nSLOW_MS = 5\nCapture = "NONE"',
        b'[tool.otelhooks]\nslow-ms = "5"\ncapture = " none "',
    ],
)
def test_a_file_means_the_same_however_it_was_saved(folder, saved):
    (folder / "otelhooks.toml").write_bytes(saved)
    assert load() == load({"slow_ms": 5, "capture": "none"})
    assert load().slow_ms == 5


@pytest.mark.parametrize(
    ("saved", "says"),
    [
        (b"slow_sm = 5", "unknown setting 'slow_sm'; did you mean 'slow_ms'"),
        (b'capture = "all"', "capture must be one of none, metadata, content, not 'all'"),
        (b"slow_ms = -1", "slow_ms must be a number of milliseconds"),
        (b"slow_ms =", "not valid TOML"),
        ("slow_ms = 5".encode("utf-16"), "not UTF-8"),
        (b'[[kanban]]\ntarget = "a:B"\nmvoe = "x"', "unknown key 'mvoe'; the keys are create"),
        (b'[[jobs]]\nrun = "x"', "no target"),
    ],
)
def test_a_wrong_file_is_refused_with_the_cause(folder, saved, says):
    (folder / "otelhooks.toml").write_bytes(saved)
    with pytest.raises(SettingsError, match=f"otelhooks.toml: .*{says}"):
        load()


def test_at_import_a_wrong_setting_warns_and_the_program_starts(programs):
    result = programs.python("import otelhooks.auto; print('ran')", env={"OTELHOOKS_CAPTURE": "x"})
    assert result.stdout == "ran\n"
    assert "OTELHOOKS_CAPTURE: capture must be one of" in result.stderr


@pytest.mark.parametrize(
    "nearer", ['[project]\nname = "service"', '[project]\ndependencies = ["otelhooks"]', "{{ oops"]
)
def test_a_pyproject_without_our_table_hides_nothing(folder, monkeypatch, nearer):
    (folder / "otelhooks.toml").write_text('capture = "none"')
    (folder / "service").mkdir()
    (folder / "service" / "pyproject.toml").write_text(nearer)
    monkeypatch.chdir(folder / "service")
    assert load().capture == "none"


def test_a_broken_pyproject_with_our_table_is_refused(folder):
    (folder / "pyproject.toml").write_text("[tool.otelhooks]\ncapture =")
    with pytest.raises(SettingsError, match="not valid TOML"):
        load()
