"""Prints the elements of each file that it is given, as SciPy and NumPy read it."""

import json
import sys

import numpy
import scipy.io
import scipy.sparse

READERS = {"npz": scipy.sparse.load_npz, "npy": numpy.load, "rb": scipy.io.hb_read}

for path in sys.argv[1:]:
    found = READERS.get(path.rsplit(".", 1)[1], scipy.io.mmread)(path)
    dense = found.toarray() if scipy.sparse.issparse(found) else found
    values = dense.astype(complex).ravel()
    print(json.dumps([len(dense), values.view(numpy.uint64).tolist()]))
