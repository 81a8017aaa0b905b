"""From 10 pairs to a million, and from two layers to GPT-2, through each interface. In seconds."""

import argparse
import random
import tempfile
import time
from pathlib import Path

import nanogpt
from benchmarks.harness import Client, running_app
from benchmarks.measure import command, print_machine, row
from benchmarks.sweep import timed

PAIRS = (10, 10_000, 1_000_000)
SENTENCE = "Now is the winter of our discontent made glorious summer"


def differences(count: int, folder: Path) -> Path:
    rng, path = random.Random(0), folder / f"{count}.csv"
    numbers = ((rng.randrange(10**5), rng.randrange(10**5)) for _ in range(count))
    path.write_text("question,answer\n" + "".join(f"{a} less {b},{a - b}\n" for a, b in numbers))
    return path


def pairs(folder: Path, address: str) -> None:
    tables = [differences(count, folder) for count in PAIRS]
    clients = {table: Client(address) for table in tables}

    def upload(table: Path) -> None:
        clients[table].act("text", "upload", clients[table].upload(table.name, table.read_bytes()))

    def train_on_the_page(table: Path) -> None:
        clients[table].finish("train", "start", length="seconds", seconds="2")

    def train_by_command(table: Path) -> None:
        command("train", table, "--seconds", 2, "--out", folder / f"cli-{table.stem}")

    row("10 / 10,000 / a million pairs", "")
    timed("API: prepare", lambda table: nanogpt.prepare(table, folder / table.stem), tables)
    timed(
        "API: a 2-second run", lambda t: list(nanogpt.train(t, folder / f"api-{t.stem}", seconds=2)), tables
    )
    timed("Command line: a 2-second run", train_by_command, tables)
    timed("Command line: evaluate", lambda t: command("evaluate", folder / f"cli-{t.stem}", t), tables)
    timed("Page: upload", upload, tables)
    timed("Page: a 2-second run", train_on_the_page, tables)
    timed("Page: open Generate", lambda table: clients[table].act("generate"), tables)
    timed("Page: answer", lambda t: clients[t].finish("generate", "generate", text="47 less 8"), tables)


def models(gpt2: str, address: str) -> None:
    ids = {"copy": "builtin/copy", "classic": "builtin/classic", gpt2: f"hub/{gpt2}"}
    names, clients = list(ids), {name: Client(address) for name in ids}

    def choose(name: str) -> None:
        clients[name].act("generate", "choose_model", ids[name])

    row(" / ".join(names), "")
    timed("API: load", nanogpt.load, names)
    loaded = [nanogpt.load(name) for name in names]
    timed("API: 100 tokens", lambda lm: lm.generate(SENTENCE, max_new_tokens=100), loaded)
    timed("API: attention", lambda lm: lm.attention(SENTENCE), loaded)
    timed("API: trace", lambda lm: lm.trace(SENTENCE), loaded)
    timed("Command line: 100 tokens", lambda name: command("generate", name, "--max-new-tokens", 100), names)
    timed("Page: choose it", choose, names)
    on_the_page = list(clients.values())
    timed("Page: 100 tokens", lambda c: c.finish("generate", "generate", max_new_tokens=100), on_the_page)
    timed("Page: open Attention", lambda client: client.act("attention", text=SENTENCE), on_the_page)
    timed("Page: open Inside", lambda client: client.act("inside", text=SENTENCE), on_the_page)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpt2", default="openai-community/gpt2", help="one that has been downloaded")
    options = parser.parse_args()
    print_machine()
    with tempfile.TemporaryDirectory() as name, running_app(Path(name, "runs")) as (address, _):
        list(nanogpt.train("names", Path(name, "warm"), steps=2))
        time.sleep(5)  # the worker is warming up
        pairs(Path(name), address)
        models(options.gpt2, address)


if __name__ == "__main__":
    main()
