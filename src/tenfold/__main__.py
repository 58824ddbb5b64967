"""`python -m tenfold`: the check of an installation, and the commands for the compile cache."""

import argparse

from tenfold import check, console
from tenfold.compile import cache

parser = argparse.ArgumentParser(prog="python -m tenfold")
commands = parser.add_subparsers(dest="command", required=True)
commands.add_parser("check", help="describe this installation and test it, for a bug report")
commands.add_parser("cache-dir", help="print the folder of the compile cache")
commands.add_parser("clear-cache", help="empty the compile cache")
match parser.parse_args().command:
    case "check":
        raise SystemExit(0 if check.run() else 1)
    case "cache-dir":
        console.write(f"{cache.folder()}\n")
    case "clear-cache":
        console.write(f"removed {cache.trim(0)} entries from {cache.folder()}\n")
