"""The gate in stores of every size: the notes of notes.txt alone, and among thousands of others.

python benchmarks/sizes.py DATA [SIZE ...]
"""

import argparse
import itertools
import re
from collections import defaultdict
from pathlib import Path

import stores
from harness import ROOT, Home, context_of, percent, say, table

_sessions = map(str, itertools.count())


def read_notes():
    """Each note with its two prompts, and the prompts that no note bears on."""
    text = (ROOT / "benchmarks" / "notes.txt").read_text(encoding="utf-8")
    _, *notes, (_, *unrelated) = (block.splitlines() for block in text.split("\n\n"))
    return [(*note.split(" | "), prompts) for note, *prompts in notes], unrelated


def measure(groups, unrelated, store, model):
    outcomes = defaultdict(list)
    for notes in groups:
        with Home(model, store) as home:
            home.load([{"title": title, "body": body} for title, body, _ in notes])
            server = home.mcp()

            def titles(prompt, server=server):
                reply = server.hook("UserPromptSubmit", next(_sessions), prompt=prompt.strip())
                return re.findall(r"(?m)^- \[.*?\] (.*) \(", context_of(reply))

            for title, _, (paraphrase, in_its_words) in notes:
                outcomes["In the note's words"].append(title in titles(in_its_words))
                outcomes["Paraphrased"].append(title in titles(paraphrase))
            outcomes["Anything, for other work"] += map(titles, unrelated)
    return {name: percent(values) for name, values in outcomes.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("sizes", type=int, nargs="*", default=[10_000, 100_000])
    parser.add_argument("--model", help="instead of the default; `none` for keywords only")
    options = parser.parse_args()
    notes, unrelated = read_notes()
    trials = {
        "5": ([notes[at : at + 5] for at in range(0, len(notes), 5)], None),
        str(len(notes)): ([notes], None),
    } | {
        f"{size:,}": ([notes], stores.cached(options.data, size)) for size in options.sizes if size
    }
    found = {}
    for size, (groups, store) in trials.items():
        say(f"Asking a store of {size}")
        found[size] = measure(groups, unrelated, store, options.model)
    print(table(["Memories", *found["5"]], [[size, *row.values()] for size, row in found.items()]))


if __name__ == "__main__":
    main()
