"""A scratch installation of the product on either back end, and the yardstick that rates are measured against."""

import os
import subprocess
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from multiprocessing import get_context
from pathlib import Path
from pkgutil import resolve_name
from statistics import median
from time import perf_counter
from timeit import repeat

from tests.support.product import Product
from tests.support.servers import Postgres, Redis
from twmonitor.boot import boot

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


def inside(product, function, *arguments):
    """Call "module:function" in a new process that has Django started on the product's database."""
    with ProcessPoolExecutor(1, get_context("spawn"), _boot, [product.environment]) as pool:
        return pool.submit(_call, function, *arguments).result()


def _boot(environment):
    os.environ.update(environment)
    boot()


def _call(function, *arguments):
    return resolve_name(function)(*arguments)


def timed(action, repeats=7):
    """The median milliseconds of `action`, after one call to warm up."""
    action()
    return 1000 * median(repeat(action, "gc.enable()", number=1, repeat=repeats))


def fsync_milliseconds():
    with tempfile.TemporaryFile(buffering=0) as file:
        return timed(lambda: file.write(bytes(4096)) and os.fsync(file.fileno()), 200)


def spawn_rate(count=1500):
    """How many times a second a bare Python loop runs `true`."""
    began = perf_counter()
    for _ in range(count):
        subprocess.run(["true"], check=True)
    return count / (perf_counter() - began)
