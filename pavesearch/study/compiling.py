"""The first use after installing: Numba compiles once, while Ray starts, and not later in every worker."""

import importlib
import os
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from pavesearch.hashing import stable_key

_PACKAGE = Path(__file__).parents[1]
_FEATURES = ("patterns", "sealed", "dark-lines", "lbp", "scattering", "pooled-scattering")
_MODELS = ("svm", "forest", "mlp")
_WORKERS_IMPORTS = ("pavesearch.study.problem", "numba.np.arraymath")
_EXTRACT = """
import sys, numpy, simplejpeg
from pavesearch.features import create_features
noise = numpy.random.default_rng(0).integers(256, size=(64, 64, 3), dtype="uint8")
for name in sys.argv[1:]: create_features(name).extract([simplejpeg.encode_jpeg(noise)])
"""
_FIT = """
import sys
from pavesearch.models import create_model
for name in sys.argv[1:]: create_model(name).preload()
"""


@contextmanager
def compiling(features: Iterable[str], models: Iterable[str]) -> Iterator[bool]:
    """Fill Numba's cache for these names in other processes, and wait for them at the end of the block.

    Yields whether any was needed. This only saves time: if it fails, workers compile what they need, and
    report the fault themselves.
    """
    wanted = {_EXTRACT: set(features).intersection(_FEATURES), _FIT: set(models).intersection(_MODELS)}
    cold = {program: list(filter(_first_use, sorted(names))) for program, names in wanted.items()}
    compilers = [_start(program, names) for program, names in cold.items() if names]
    try:
        yield bool(compilers)
        for compiler in compilers:
            compiler.wait()
    finally:
        for compiler in compilers:
            compiler.kill()
            compiler.wait()


def load_numba_in_workers() -> None:
    """While they would only wait for the compilers."""
    import ray

    load = ray.remote(lambda: [importlib.import_module(name).__name__ for name in _WORKERS_IMPORTS])
    for _ in range(int(ray.cluster_resources()["CPU"])):
        load.remote()


def _start(program: str, names: Sequence[str]) -> subprocess.Popen[bytes]:
    variables = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
    # Collecting garbage and tidying up at the end would add a tenth.
    command = [sys.executable, "-P", "-c", f"import gc, os; gc.disable(){program}os._exit(0)", *names]
    return subprocess.Popen(command, env=variables, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def _first_use(name: str) -> bool:
    """Whether this is the first time of asking since the source changed.

    A note answers, because importing Numba to ask it would slow every later start.
    """
    folder = Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_path("numba"))
    note = folder / f"pavesearch-{name}-{stable_key(str(_PACKAGE), sys.prefix)[:8]}"
    sources = [*_PACKAGE.glob("models/*.py"), *_PACKAGE.glob("features/kernels/*.py")]
    changed = str(max(source.stat().st_mtime_ns for source in sources))
    try:
        if note.exists() and note.read_text() == changed:
            return False
        folder.mkdir(parents=True, exist_ok=True)
        note.write_text(changed)
    except OSError:
        return False
    return True
