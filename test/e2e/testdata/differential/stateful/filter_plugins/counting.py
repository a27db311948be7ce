calls = []


def count(_):
    calls.append(1)
    return len(calls)


class FilterModule:
    def filters(self):
        return {"count_calls": count}
