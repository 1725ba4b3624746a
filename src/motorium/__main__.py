"""Lets `python -m motorium` stand for the command."""

from motorium.cli.app import main

if __name__ == "__main__":
    main()
