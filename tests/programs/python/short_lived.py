"""Makes and drops functions, whose code objects take each other's addresses.

Those named even_N only ever call `even`, and odd_N only `odd`. Usage: short_lived.py SECONDS
"""
import sys
import time


def even() -> None:
    sum(range(9000))


def odd() -> None:
    sum(range(9000))


end, count = time.process_time() + float(sys.argv[1]), 10000
while time.process_time() < end:
    count += 1
    kind = "odd" if count % 3 else "even"
    scope = {"even": even, "odd": odd}
    exec(f"def {kind}_{count}(): {kind}()\n{kind}_{count}()", scope)
    scope.clear()
