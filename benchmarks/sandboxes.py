"""The time of one execution in each sandbox, beside the bare interpreter's, for a program that prints a line.

python benchmarks/sandboxes.py bubblewrap docker
"""

import argparse
import asyncio
import subprocess
import sys
import time
from collections import defaultdict
from statistics import median

from cotejar import SandboxLimits
from cotejar.sandbox.base import Program
from cotejar.sandbox.registry import BACK_ENDS, open_sandbox

PROGRAMS = {"python": ([sys.executable, "-c"], "print(1)"), "node": (["node", "-e"], "console.log(1)")}


async def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sandboxes", nargs="+", choices=BACK_ENDS)
    parser.add_argument("--rounds", type=int, default=20)
    arguments = parser.parse_args()
    boxes = [await open_sandbox(name) for name in arguments.sandboxes]
    for language, (command, code) in PROGRAMS.items():
        seconds = defaultdict(list)
        for _ in range(arguments.rounds):
            for box in (None, *boxes):
                began = time.perf_counter()
                if box:
                    printed = (await box.run(Program(code, language), SandboxLimits())).stdout
                else:
                    printed = await asyncio.to_thread(subprocess.check_output, [*command, code], text=True, env={})
                seconds[box.name if box else "bare"].append(time.perf_counter() - began)
                assert printed == "1\n"
        print(language, *(f"{name} {1000 * median(each):.0f} ms" for name, each in seconds.items()), sep=", ")


if __name__ == "__main__":
    asyncio.run(main())
