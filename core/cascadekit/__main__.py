"""Runs the command line as `python -m cascadekit`."""

from cascadekit.cli.main import main

if __name__ == "__main__":
    main(prog_name="cascadekit")
