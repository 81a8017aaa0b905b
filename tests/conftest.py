import os

import pytest
import torch
from hypothesis import settings

import nanogpt
from nanogpt.texts.subwords import SubwordTokenizer
from tests.helpers import PROSE, SMALL

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
os.environ["OMP_NUM_THREADS"] = "1"  # tests run side by side, and so do the processes that they start
torch.set_num_threads(1)


@pytest.fixture
def prose(tmp_path):
    path = tmp_path / "input.txt"
    path.write_bytes(PROSE.encode())
    return path


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """The folder of a small finished run, with dropout. Tests must not change it."""
    folder = tmp_path_factory.mktemp("trained")
    (folder / "input.txt").write_bytes(PROSE.encode())
    list(nanogpt.train(folder / "input.txt", folder / "run", steps=150, dropout=0.2, **SMALL))
    return folder / "run"


@pytest.fixture
def tiny_gpt2(tmp_path):
    import transformers  # only now, since that takes seconds

    torch.manual_seed(0)
    config = transformers.GPT2Config(
        vocab_size=280, n_positions=32, n_embd=16, n_layer=2, n_head=2, bos_token_id=0, eos_token_id=0
    )
    model = transformers.GPT2LMHeadModel(config)
    for weight in model.parameters():
        torch.nn.init.normal_(weight, std=0.4)
    model.save_pretrained(tmp_path / "tiny")
    SubwordTokenizer.from_text(PROSE, 280).bpe.save(str(tmp_path / "tiny" / "tokenizer.json"))
    return tmp_path / "tiny"
