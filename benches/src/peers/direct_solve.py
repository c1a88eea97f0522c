"""Solves sparse systems with PARDISO, MUMPS or CHOLMOD, and reports the times.

Each line of standard input is a request in JSON. Its folder holds the raw arrays of a system.
"""

import ctypes
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import scipy.sparse


class Solver(Protocol):
    """Its constructor converts the matrix, and is not timed."""

    def analyse(self) -> None: ...
    def factorise(self) -> None: ...
    def solve(self, b: Any) -> Any: ...
    def entries(self) -> int: ...
    def release(self) -> None: ...


class Pardiso:
    """With parallel nested dissection, and with matching and scaling unless it is definite."""

    def __init__(self, a: Any, form: str) -> None:
        folder = Path(sys.prefix, "lib")
        ctypes.CDLL(str(folder / "libiomp5.so"), ctypes.RTLD_GLOBAL)
        self.mkl = ctypes.CDLL(str(min(folder.glob("libmkl_rt.so*"))))
        real_type, complex_type = {
            "definite": (2, 4),
            "hermitian": (-2, -4),
            "symmetric": (-2, 6),
            "general": (11, 13),
        }[form]
        self.type = complex_type if a.dtype.kind == "c" else real_type
        if form != "general":
            # The upper triangle, which must store its whole diagonal.
            upper, diagonal = scipy.sparse.triu(a).tocoo(), np.arange(a.shape[0])
            places = np.r_[upper.row, diagonal], np.r_[upper.col, diagonal]
            a = scipy.sparse.csr_array((np.r_[upper.data, 0 * diagonal], places))
        self.arrays = a.data, a.indptr.astype(np.int32), a.indices.astype(np.int32)
        self.handle, self.settings = np.zeros(64, np.int64), np.zeros(64, np.int32)
        self.call("pardisoinit", self.handle, self.type, self.settings)
        ordering, scaling, matching, fill, zero_based = 1, 10, 12, 17, 34
        self.settings[[ordering, fill, zero_based]] = 3, -1, 1
        self.settings[[scaling, matching]] = form != "definite"

    def call(self, routine: str, *arguments: Any) -> None:
        arrays = [np.int32([x]) if isinstance(x, int) else x for x in arguments]
        pointers = [ctypes.c_void_p(array.ctypes.data) for array in arrays]
        getattr(self.mkl, routine)(*pointers)

    def run(self, phase: int, b: Any = 0, x: Any = 0) -> None:
        rows, status = len(self.arrays[1]) - 1, np.zeros(1, np.int32)
        matrix = (self.handle, 1, 1, self.type, phase, rows, *self.arrays)
        self.call("pardiso", *matrix, 0, 1, self.settings, 0, b, x, status)
        if status[0]:
            raise RuntimeError(f"phase {phase} gave status {status[0]}")

    def analyse(self) -> None:
        self.run(11)

    def factorise(self) -> None:
        self.run(22)

    def solve(self, b: Any) -> Any:
        x = np.empty_like(b)
        self.run(33, b, x)
        return x

    def entries(self) -> int:
        return int(self.settings[17])

    def release(self) -> None:
        self.run(-1)


class Mumps:
    """With METIS. Its Python interface has no definite or Hermitian form."""

    def __init__(self, a: Any, form: str) -> None:
        import mumps

        is_symmetric = form == "symmetric" or (
            form != "general" and a.dtype.kind != "c"
        )
        self.pivot_tolerance = 0.0 if form == "definite" else 0.01
        self.context = mumps.Context()
        self.context.set_matrix(a.tocoo(), symmetric=is_symmetric)

    def analyse(self) -> None:
        self.context.analyze(ordering="metis")

    def factorise(self) -> None:
        self.context.factor(reuse_analysis=True, pivot_tol=self.pivot_tolerance)

    def solve(self, b: Any) -> Any:
        return self.context.solve(b)

    def entries(self) -> int:
        return int(self.context.factor_stats.nonzeros)

    def release(self) -> None:
        del self.context


class Cholmod:
    """With its own choice of ordering. It does not tell its fill-in."""

    def __init__(self, a: Any, form: str) -> None:
        from sksparse import cholmod

        self.library, self.a = cholmod, scipy.sparse.csc_matrix(a)

    def analyse(self) -> None:
        self.factors = self.library.analyze(self.a)

    def factorise(self) -> None:
        self.factors.cholesky_inplace(self.a)

    def solve(self, b: Any) -> Any:
        return self.factors(b)

    def entries(self) -> int:
        return 0

    def release(self) -> None:
        del self.factors


SOLVERS: dict[str, Callable[[Any, str], Solver]] = {
    "PARDISO": Pardiso,
    "MUMPS": Mumps,
    "CHOLMOD": Cholmod,
}


def measure(solver: str, folder: str, form: str, is_complex: bool) -> dict[str, float]:
    scalar = np.complex128 if is_complex else np.float64
    values, b = (np.fromfile(Path(folder, name), scalar) for name in ("values", "rhs"))
    pattern = (
        np.fromfile(Path(folder, name), np.int32) for name in ("columns", "offsets")
    )
    a = scipy.sparse.csr_array((values, *pattern), shape=(len(b), len(b)))
    peer = SOLVERS[solver](a, form)
    try:
        started = time.perf_counter()
        peer.analyse()
        peer.factorise()
        x = peer.solve(b)
        solved = time.perf_counter()
        peer.factorise()
        refactorised = time.perf_counter()
        entries = peer.entries()
    finally:
        peer.release()
    error = abs(a @ x - b).max() / (abs(a) @ abs(x) + abs(b)).max()
    if not error < 1e-10:
        raise RuntimeError(f"it left a backward error of {error:.0e}")
    seconds = {"solve": solved - started, "refactor": refactorised - solved}
    return {**seconds, "entries": entries}


if __name__ == "__main__":
    for line in sys.stdin:
        try:
            print(json.dumps({"Ok": measure(**json.loads(line))}), flush=True)
        except RuntimeError as error:
            print(json.dumps({"Err": str(error)}), flush=True)
