"""The mathematics, on arrays. Nothing here knows about labels or files.

`engine` is the entry point: it chooses a method for each setting. `optimisers` iterate on a dual problem,
and `kernels` computes kernel values for both. docs/mathematics.md has the derivations.
"""
