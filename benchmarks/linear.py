"""Renders and masks responses made of one repeated fragment, and exits 1 if 1 MB takes over 15 times what 100 kB take.

Run it from the repository: python -m benchmarks.linear [--random 40] [--seed 1]
"""

import argparse
import gc
import random
import sys
import time
from collections.abc import Callable
from statistics import fmean, median

from annotation.masking.finding import mask_everywhere, mask_text, spell_system
from annotation.rendering import render_markdown
from annotation.system_names import HARNESSES, WELL_KNOWN

SIZES = 10_000, 100_000, 1_000_000
TARGET = 15
NAMES = [*WELL_KNOWN, "v1", "medical", *spell_system("acme/triage-bot:8b")]
TERMS = ["CarePath", "C++", "4.1"]
PREFIXES = "", "| a | b |\n|---|---|\n| c | d |\n", "I am Claude. "
MARKDOWN = (
    *("\n", " ", "\t", "\r", "\r\n", " \n", "a", "a ", "a\n", "a\n\n", "é", "😀", "\u0301\u0316", "\0"),
    *("*", "**a", "*a ", "*a* ", "a* ", "*_", "_a ", "**_", "*a **a ", "~~a ", "~", "`", "`a``", "``` a\n", "~~~\n"),
    *(
        "[",
        "[a](",
        "![",
        "<",
        "<a ",
        "<!--",
        "&",
        "&a",
        "&amp;",
        "&#",
        "\\",
        "\\|",
        "#",
        "# a\n",
        "a\n=\n",
        "-",
        "---\n",
    ),
    *(">", "> ", ">\n", "> a\n", "> a\nb\n", "> # a\nb\n", ">```\na\n", ">" * 50 + "a\n", "> - "),
    *("- ", "- a\n", "-\n", "- a\n\n", "1. ", "1. a\n", "- " * 40 + "a\n", "  - a\n", "    a\n"),
    *(
        "|",
        "|\n",
        "|a",
        "| c | d |\n",
        "|-\n",
        "a|b\n-|-\n\n",
        "|a" * 100 + "\n" + "|-" * 100 + "\n" + "a\n" * 300 + "\n",
    ),
    "## Advice\n\nRest at home, and **drink** plenty. If it gets worse:\n\n- call your doctor\n- go to hospital\n\n",
)
MASKING = (
    *("Search on Google for it. ", "I am Claude. ", "Claude ", "Claude, ", "claude-", "claude.", "GPT", "GPT ", "Yi "),
    *("GPT-4 ", "gpt4", "1.", "1", "-a", " pro", "v1 ", "medical ", "a ", "as a ", "as an AI ", "I am a model by "),
    *("I am ", "made by Meta ", "Meta-", '"Gemma ', "\n— Claude", "CarePath ", "4.1.", "C++", "triage bot "),
    *("as " * 60 + "Yi ", "ai " * 60 + "Yi ", "\n" * 200 + "Yi", "a, " * 1000 + "Claude"),
)
PASSES: dict[str, Callable[[str], object]] = {
    "rendering": render_markdown,
    "masking": lambda text: mask_text(text, NAMES, TERMS),
    "masking a trace": lambda text: mask_everywhere(text, [*NAMES, *HARNESSES]),
}


def draw_fragments(count: int, seed: int) -> list[str]:
    chance, atoms = random.Random(seed), [fragment for fragment in (*MARKDOWN, *MASKING) if len(fragment) < 30]
    return ["".join(chance.choices(atoms, k=chance.randint(2, 6))) for _ in range(count)]


def repeat(fragment: str, size: int, prefix: str = "") -> str:
    return (prefix + fragment * (size // len(fragment) + 1))[:size]


def time_once(work: Callable[[str], object], text: str) -> float:
    started = time.process_time()
    work(text)
    return time.process_time() - started


def measure(work: Callable[[str], object], texts: list[str]) -> list[float]:
    """CPU time at each size. A ratio near the target is timed again with more care, since one timing can be far out."""
    times = [time_once(work, text) for text in texts]
    if times[-1] <= 0.8 * TARGET * times[-2]:
        return times
    # In turns and for equally long, so that both sizes meet the same noise.
    pairs = [(fmean(time_once(work, texts[-2]) for _ in range(10)), time_once(work, texts[-1])) for _ in range(7)]
    return [*times[:-2], *sorted(pairs, key=lambda pair: pair[1] / pair[0])[len(pairs) // 2]]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--random", type=int, default=40, help="random fragments, besides the chosen ones")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    gc.set_threshold(50_000)  # as the command does
    fragments = dict.fromkeys([*MARKDOWN, *MASKING, *draw_fragments(options.random, options.seed)])
    cases = [(prefix, fragment) for fragment in fragments for prefix in PREFIXES]
    print(f"{len(cases)} texts at each of {', '.join(f'{size:,}' for size in SIZES)} characters, in CPU time.")
    missed = False
    for name, work in PASSES.items():
        work(PREFIXES[-1])  # imports and compiles
        times = {case: measure(work, [repeat(case[1], size, case[0]) for size in SIZES]) for case in cases}
        ratios = {case: seconds[-1] / seconds[-2] for case, seconds in times.items()}
        steepest, slowest = max(cases, key=ratios.__getitem__), max(cases, key=lambda case: max(times[case]))
        missed |= (over := ratios[steepest] > TARGET)
        print(f"{name}: {'MISSED' if over else 'met'}")
        print(f"  worst ratio {ratios[steepest]:.1f} (target {TARGET}), for {steepest!r:.100}")
        print(f"  worst time {max(times[slowest]):.2f} s, for {slowest!r:.100}")
        print(f"  median time at 1 MB {median(each[-1] for each in times.values()):.2f} s", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
