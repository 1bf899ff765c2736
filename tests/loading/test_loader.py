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


def test_a_package_with_broken_metadata_does_not_cost_the_built_in_integrations(programs):
    programs.write("[any.group]\nno equals sign\n", "broken-1.dist-info/entry_points.txt")
    source = """
        import logging, otelhooks
        from apscheduler.job import Job
        logging.disable()
        otelhooks.add_hook("job_completed", print)
        print(hasattr(Job.__init__, "__wrapped__"))
    """
    assert programs.python(source).stdout == "True\n"
