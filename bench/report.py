"""How the benchmarks print."""

import sys


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def target(text: str, met: bool) -> str:
    return f"{text}: {'met' if met else 'MISSED'}"


def print_markdown(heading: list[str], rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(heading, *rows, strict=True)]
    for row in [heading, ["-" * width for width in widths], *rows]:
        print(f"| {' | '.join(map(str.ljust, row, widths))} |")
    print()
