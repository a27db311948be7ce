import itertools
from typing import Any

calls = itertools.count()


class TestModule:
    def tests(self) -> dict[str, Any]:
        return {"first_call": lambda _: next(calls) == 0}
