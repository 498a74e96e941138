"""Time several contenders fairly."""

import statistics
import time
from collections.abc import Callable
from typing import Any

SHORTEST_TURN = 0.5  # seconds; quick fits repeat, so that one hiccup does not set their median
REST = 0.3  # lets the last contender's threads go idle


def take_turns(fits: dict[str, Callable[[], Any]], repeats: int) -> dict[str, tuple[float, Any]]:
    """Each fit's median seconds and its result. Turns spread any drift of the machine over all."""
    seconds: dict[str, list[float]] = {name: [] for name in fits}
    results = {}
    for _ in range(repeats):
        for name, fit in fits.items():
            time.sleep(REST)
            turn_ends = time.perf_counter() + SHORTEST_TURN
            while (start := time.perf_counter()) < turn_ends or not seconds[name]:
                results[name] = fit()
                seconds[name].append(time.perf_counter() - start)
    return {name: (statistics.median(seconds[name]), results[name]) for name in fits}
