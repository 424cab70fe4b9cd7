"""The environment that keeps a process's arithmetic on one core. Set it before NumPy is loaded."""

# Small matrices gain nothing from threads.
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
