"""How `version-1/` was made. Run it from an empty folder, with commit 008f7eb first on PYTHONPATH."""

import json
import shutil
from pathlib import Path

import nanogpt
from demo import library, texts
from demo.jobs import Jobs
from demo.lab import Lab
from demo.limits import Limits
from demo.visitors import Visitor
from nanogpt.builtin import asset
from nanogpt.device import Machine

TINY = {"n_layer": 2, "n_head": 2, "n_embd": 8, "block_size": 16, "batch_size": 4, "steps": 12}
EXACT = {"precision": "float32", "threads": 1, "device": "cpu"}
RUNS = {
    "modern": {"dropout": 0.1},
    "classic": {"architecture": "classic"},
    "tutorial": {"preset": "tutorial"},
    "subwords": {"tokenizer": "bpe", "bpe_size": 270},
}

text = Path("input.txt")
text.write_bytes((asset("texts", "shakespeare.txt").read_text()[:2500] + "春眠不觉晓。\n").encode())
nanogpt.prepare(text, "prepared/char")
nanogpt.prepare(text, "prepared/bpe", tokenizer="bpe", bpe_size=270)

expected = {}
for name, options in RUNS.items():
    folder = Path("runs", name)
    next(event for event in nanogpt.train(text, folder, **TINY | EXACT | options) if event.step == 6)
    lm = nanogpt.load(folder)
    *_, ending = nanogpt.train(out=shutil.copytree(folder, "resumed"), resume=True, device="cpu")
    shutil.rmtree("resumed")
    expected[name] = {
        "greedy": lm.generate("the", max_new_tokens=12, temperature=0),
        "weights": lm.attention("the end").weights[1, 1, -1].tolist(),
        "val_loss": lm.evaluate(text).val_loss,
        "resumed_val_loss": ending.val_loss,
    }
Path("expected.json").write_text(json.dumps(expected, indent=1))

list(nanogpt.train(text, "runs/finished", **TINY | EXACT | {"steps": 2}))
next(nanogpt.train(text, "runs/unstarted", **TINY | EXACT))

lab = Lab(Path("runs"), False, Limits(), Jobs([], Limits()), Machine("cpu", "float32", 1))
owner = Visitor(lab, None, "en")
upload = library.add_upload(owner, Path("runs/finished/model.safetensors"))
library.rename(upload, "uploaded")
owner.remember(text=texts.add_files(owner, [text]), model=upload.id, run="own/modern")

for lock in Path().rglob("lock"):
    lock.unlink()
