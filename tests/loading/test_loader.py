def test_a_later_disable_takes_our_wrappers_off_threads_and_a_later_call_restores_them(programs):
    source = """
        import otelhooks, threading
        plain = vars(threading.Thread)["start"]
        for step in (otelhooks.tool(lambda: None), lambda: otelhooks.instrument(disable="threads"),
                     otelhooks.instrument):
            step()
            print(vars(threading.Thread)["start"] is plain)
    """
    assert programs.python(source).stdout.split() == ["False", "True", "False"]
