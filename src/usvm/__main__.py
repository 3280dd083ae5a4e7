"""``python -m usvm`` is the ``usvm`` command."""

from usvm._cli import main

if __name__ == "__main__":
    raise SystemExit(main())
