"""Reads each Matrix Market file named on standard input into CSR, and reports the time."""

import json
import sys
import time

import scipy
import scipy.io


def read(path: str) -> dict[str, float | str]:
    start = time.perf_counter()
    matrix = scipy.io.mmread(path, spmatrix=False).tocsr()
    seconds = time.perf_counter() - start
    return {
        "version": scipy.__version__,
        "seconds": seconds,
        "nnz": matrix.nnz,
        # Not a BLAS call, whose threads would go on spinning in the next contender's time.
        "frobenius": float((matrix.data**2).sum() ** 0.5),
    }


if __name__ == "__main__":
    for line in sys.stdin:
        print(json.dumps(read(json.loads(line))), flush=True)
