"""Two pieces of work, measured in turns, so that the machine's moods fall on both."""

import gc
import time

ROUNDS = 40


def per_call(work, calls):
    began = time.perf_counter()
    for _ in range(calls):
        work()
    return (time.perf_counter() - began) / calls


def best(*measures, rounds=ROUNDS):
    """The least that each of `measures` returned. The order flips, as going first has a cost."""
    results = [[] for _ in measures]
    turns = list(zip(measures, results, strict=True))
    for _ in range(rounds):
        gc.collect()
        for measure, found in turns:
            found.append(measure())
        turns.reverse()
    return [min(found) for found in results]


def show(title, ours, peer_name, peer, must=None):
    verdict = "" if must is None else f"  {'within' if ours / peer <= must else 'OVER'} {must}x"
    print(
        f"{title:52}{_time(ours)}  {ours / peer:5.2f}x {peer_name} ({_time(peer).strip()}){verdict}"
    )


def compare(title, ours, peer_name, peer, calls, must=None):
    found = best(lambda: per_call(ours, calls), lambda: per_call(peer, calls))
    show(title, found[0], peer_name, found[1], must)


def _time(seconds):
    if seconds >= 1:
        return f"{seconds:8.1f} s "
    return f"{seconds * 1e6:8.2f} us" if seconds < 1e-3 else f"{seconds * 1e3:8.1f} ms"
