"""`python -m fathomer`, which is also what torchrun starts."""

from fathomer.cli import main

if __name__ == "__main__":
    main()
