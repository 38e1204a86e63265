"""Runs before any test imports Numba: every kernel is compiled afresh, with bounds checks."""

import atexit
import os
import shutil
import tempfile

from hypothesis import settings

if "PYTEST_XDIST_WORKER" not in os.environ:  # the test processes of one run share their kernels
    _scratch = tempfile.mkdtemp(prefix="streamnb-kernels-")
    atexit.register(shutil.rmtree, _scratch, ignore_errors=True)
    os.environ.update(NUMBA_BOUNDSCHECK="1", NUMBA_CACHE_DIR=_scratch)
for _name in [n for n in os.environ if n.startswith("STREAMNB_") and n != "STREAMNB_DATA"]:
    del os.environ[_name]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
