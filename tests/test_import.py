import shutil

from tests.support.programs import ROOT


def test_importing_otelhooks_loads_no_sdk_exporter_or_wrapt(programs):
    result = programs.python("""
        import sys, otelhooks
        heavy = ("opentelemetry", "wrapt", "grpc", "rich", "click")
        print([name for name in sys.modules if name.startswith(heavy)])
    """)
    assert result.stdout == "[]\n"


def test_the_public_names_are_found_in_a_zip_file(programs):
    archive = shutil.make_archive(programs.folder / "zipped", "zip", ROOT, "otelhooks")
    source = f"""
        import sys
        sys.path.insert(0, {archive!r})
        import otelhooks.kit
        print(otelhooks.__file__.startswith({archive!r}))
        print(otelhooks.fire_hook.__name__, otelhooks.kit.Seam.__name__)
    """
    assert programs.python(source).stdout == "True\nfire_hook Seam\n"


def test_the_public_names_are_found_under_an_import_hook_that_wraps_each_loader(programs):
    source = """
        import sys
        from importlib.machinery import PathFinder
        from types import SimpleNamespace

        def find_spec(name, path, target=None):
            if (spec := PathFinder.find_spec(name, path)) and (real := spec.loader):
                spec.loader = SimpleNamespace(
                    create_module=real.create_module, exec_module=real.exec_module
                )
            return spec

        sys.meta_path.insert(sys.meta_path.index(PathFinder), SimpleNamespace(find_spec=find_spec))
        import otelhooks.kit
        print(otelhooks.fire_hook.__name__, otelhooks.kit.Seam.__name__)
    """
    assert programs.python(source).stdout == "fire_hook Seam\n"


def test_nothing_needs_posix(programs):
    source = """
        import asyncio, importlib, os, pkgutil, signal, sys
        for name in ("fcntl", "grp", "pty", "pwd", "resource", "syslog", "termios", "tty"):
            sys.modules[name] = None
        import click, rich.console, opentelemetry.sdk.metrics, opentelemetry.sdk.trace
        del os.register_at_fork, signal.SIGPIPE, signal.SIGXFSZ
        import otelhooks
        for module in pkgutil.walk_packages(otelhooks.__path__, "otelhooks."):
            needs_django = ".boards.django." in module.name
            is_posix = ".attach." in module.name  # Its command asks for POSIX.
            if not (needs_django or is_posix or module.name.endswith(("__main__", "instrumentor"))):
                importlib.import_module(module.name)
        otelhooks.add_hook("a.b", lambda event: print("heard"))
        otelhooks.fire_hook("a.b")
    """
    assert programs.python(source).stdout == "heard\n"
