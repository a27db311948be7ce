import itertools

calls = itertools.count(1)
