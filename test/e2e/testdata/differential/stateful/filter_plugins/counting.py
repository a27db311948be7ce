import os
import random

calls = []


def count(_):
    calls.append(1)
    return len(calls)


def leave_traces(_):
    random.seed(1)
    os.environ["TRACE"] = "left"
    return random.random()


def has_seed(_):
    seeded = random.Random(1)
    seeded.random()
    return random.getstate() == seeded.getstate()


class FilterModule:
    def filters(self):
        return {"count_calls": count, "leave_traces": leave_traces, "has_seed": has_seed}
