def test_importing_otelhooks_loads_no_sdk_exporter_or_wrapt(programs):
    result = programs.python("""
        import sys, otelhooks
        heavy = ("opentelemetry", "wrapt", "grpc", "rich", "click")
        print([name for name in sys.modules if name.startswith(heavy)])
    """)
    assert result.stdout == "[]\n"
