"""The main job through the real server, with requirements.txt alone: `python -m scripts.smoke`."""

import sys
import tempfile
from pathlib import Path

import httpx

from benchmarks.harness import Client, running_app
from nanogpt.support.builtin import asset


def require(condition: bool, what: str) -> None:
    if not condition:
        sys.exit(f"smoke test failed: {what}")
    print("ok:", what, flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, running_app(Path(folder, "runs")) as (address, _):
        require("nanoGPT Lab" in httpx.get(address, trust_env=False).text, "the page is served")
        client = Client(address)
        text = client.upload("input.txt", asset("texts", "shakespeare.txt").read_bytes()[:100_000])
        client.act("text", "upload", text)
        for tokenizer in ("char", "bpe"):
            client.finish("train", "start", length="steps", steps="20", settings={"tokenizer": tokenizer})
            require("Finished: 20 steps" in client.text("train-status"), f"it trains with {tokenizer} tokens")
            client.finish("generate", "generate", text="To be", max_new_tokens=40)
            require(
                len(client.states["generate"]["draft"]["tokens"]) == 40, f"it writes with {tokenizer} tokens"
            )


if __name__ == "__main__":
    main()
