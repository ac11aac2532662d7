"""A job on Python's standard library: it parses that library's own sources in a process pool.

Usage: python_job.py FILES THREADS. With threads in place of the pool if THREADS is not 0.
"""
import ast
import asyncio
import json
import sys
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path


def outline(path: Path) -> str:
    tree = ast.parse(path.read_bytes())
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    return json.dumps([{"name": node.name, "text": ast.unparse(node)} for node in functions],
                      indent=1)


async def count_functions(pool: Executor, paths: list[Path]) -> int:
    loop = asyncio.get_running_loop()
    outlines = [loop.run_in_executor(pool, outline, path) for path in paths]
    return sum([len(json.loads(await text)) for text in asyncio.as_completed(outlines)])


if __name__ == "__main__":
    count, threads = map(int, sys.argv[1:])
    sources = sorted(Path(ast.__file__).parent.glob("*.py"))
    with ThreadPoolExecutor(threads) if threads else ProcessPoolExecutor(2) as executor:
        print(asyncio.run(count_functions(executor, (sources * count)[:count])))
