"""A scratch installation of the product on either back end, and the yardstick that rates are measured against."""

import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from time import perf_counter

from tests.support.product import Product
from tests.support.servers import Postgres, Redis

BACK_ENDS = ("embedded", "cluster")


@contextmanager
def installation(back_end):
    """A Product with an empty database. On "cluster" it also has `postgres` and `redis` servers of its own."""
    with ExitStack() as stack:
        product = Product(Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="twmonitor-bench-"))))
        if back_end == "cluster":
            product.use(stack.enter_context(Postgres()), stack.enter_context(Redis()))
        stack.callback(product.close)
        yield product


def spawn_rate(count=1500):
    """How many times a second a bare Python loop runs `true`."""
    began = perf_counter()
    for _ in range(count):
        subprocess.run(["true"], check=True)
    return count / (perf_counter() - began)
