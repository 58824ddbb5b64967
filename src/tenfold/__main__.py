"""`python -m tenfold`: the commands for the compile cache."""

import argparse

from tenfold.compile import cache

parser = argparse.ArgumentParser(prog="python -m tenfold", description="Manage the compile cache.")
parser.add_argument("command", choices=["cache-dir", "clear-cache"])
if parser.parse_args().command == "cache-dir":
    print(cache.folder())
else:
    print(f"removed {cache.trim(0)} entries from {cache.folder()}")
