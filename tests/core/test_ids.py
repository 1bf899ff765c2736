import pytest


@pytest.mark.parametrize("fork", ["os.fork", "ctypes.PyDLL(None).fork"])
def test_forked_processes_draw_different_ids(programs, fork):
    """A server written in C, such as uWSGI, may fork without running Python's fork handlers."""
    source = f"""
        import ctypes, os, time
        from otelhooks.core.ids import random_id

        time.time_ns = lambda: 0
        random_id(64)
        for _ in range(3):
            if {fork}() == 0:
                print(random_id(64), flush=True)
                os._exit(0)
            os.wait()
        print(random_id(64))
    """
    assert len(set(programs.run(source).stdout.split())) == 4


def test_drawing_ids_gives_no_turn_to_another_thread(programs):
    source = """
        import sys, threading, time
        from otelhooks.core.ids import random_id

        sys.setswitchinterval(1000)
        time.time_ns = lambda: 0
        random_id(64)
        turns, woken = [], threading.Event()
        threading.Thread(target=lambda: turns.append(woken.wait())).start()
        woken.set()
        for _ in range(100_000):
            random_id(64)
        print(turns)
    """
    assert programs.run(source).stdout == "[]\n"
