"""``python -m m3``."""

from m3.cli import main

if __name__ == "__main__":
    main()
