import io
import unicodedata
import zipfile

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import nanogpt
from nanogpt.data import get_batch
from nanogpt.texts.baselines import baseline_losses
from nanogpt.texts.reading import open_text
from nanogpt.texts.subwords import SubwordTokenizer
from nanogpt.texts.text import Text
from nanogpt.tokenizer import CharTokenizer
from tests.helpers import CHINESE, PROSE, refused

FRENCH = (
    "L'été dernier, nous sommes allés à la fenêtre du château.\n  Où est le garçon ? Il a déjà mangé.\n" * 20
)
TRADITIONAL = "從前有一座山，山裡有一座廟，廟裡有一個老和尚在給小和尚講故事。他說，學習要循序漸進。\n" * 40


def read(tmp_path, content, **options):
    path = tmp_path / "INPUT.TXT"
    path.write_bytes(content)
    return open_text(path, **options)


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("text", "encoding"),
    [(CHINESE, name) for name in ("utf-8", "utf-8-sig", "utf-16", "gbk")]
    + [(TRADITIONAL, "big5"), (TRADITIONAL, "gbk"), (FRENCH, "cp1252"), (FRENCH, "utf-16")],
    ids=lambda value: value if len(value) < 20 else "",
)
def test_a_text_reads_the_same_however_it_was_saved(tmp_path, text, encoding, line_end):
    assert read(tmp_path, text.replace("\n", line_end).encode(encoding)).content == text


def test_mixed_line_ends_and_decomposed_accents(tmp_path):
    saved = unicodedata.normalize("NFD", FRENCH).replace("\n", "\r\n", 5) + "\t \r"
    assert read(tmp_path, saved.encode()).content == FRENCH + "\t \n"


def test_the_end_of_a_long_ascii_file_decides_too(tmp_path):
    text = "plain words " * 42_000 + "é 你好"
    assert read(tmp_path, text.encode()).content == text


def test_a_named_encoding_wins(tmp_path):
    assert read(tmp_path, FRENCH.encode(), encoding="cp1252").content.startswith("L'Ã©tÃ©")
    assert read(tmp_path, FRENCH.encode("utf-8-sig"), encoding="utf-8").content == FRENCH
    assert read(tmp_path, CHINESE.encode("gbk"), encoding="utf-8").damaged > 1000
    with refused("unknown_encoding"):
        read(tmp_path, b"abc", encoding="klingon")


def without_a_byte(text, encoding):
    raw = text.encode(encoding)
    place = next(place for place in range(len(raw) // 2, len(raw)) if raw[place] > 127)
    return raw[:place] + raw[place + 1 :]


QUOTED = PROSE.replace("hello", "“hello”")
DAMAGED = {
    "utf-8, a byte lost": (without_a_byte(CHINESE, "utf-8"), "utf-8", CHINESE),
    "gbk, a byte lost": (without_a_byte(CHINESE, "gbk"), "gb18030", CHINESE),
    "french, a byte lost": (without_a_byte(FRENCH, "utf-8"), "utf-8", FRENCH),
    "a line of windows-1252": (QUOTED.encode() + "That’s all.".encode("cp1252"), "utf-8", QUOTED),
    "damage after much ascii": (PROSE.encode() + without_a_byte(FRENCH, "utf-8"), "utf-8", PROSE),
}


@pytest.mark.parametrize("kind", DAMAGED)
def test_a_damaged_file_is_asked_about_and_reads_once_named(tmp_path, kind):
    content, encoding, original = DAMAGED[kind]
    with refused("unsure_encoding") as caught:
        read(tmp_path, content)
    assert caught.value.options[0].value == encoding
    assert "--encoding" in str(caught.value)
    text = read(tmp_path, content, encoding=encoding)
    assert 1 <= text.damaged <= 2
    assert text.content.startswith(original[:500])


def test_a_last_character_that_was_cut_is_reported(tmp_path):
    text = read(tmp_path, CHINESE.strip().encode()[:-1])
    assert (text.content, text.damaged) == (CHINESE[:-2] + "\ufffd", 1)


def test_one_curly_quote_after_much_ascii(tmp_path):
    assert read(tmp_path, (PROSE * 15 + "it’s").encode("cp1252")).content.endswith("it’s")


def test_padding_is_named_and_then_left_out(tmp_path):
    content = CHINESE.encode("gbk") + bytes(999)
    with refused("control_characters") as caught:
        read(tmp_path, content)
    assert read(tmp_path, content, encoding=caught.value.options[0].value).content == CHINESE


def test_colour_codes_are_left_out(tmp_path):
    assert read(tmp_path, PROSE.replace("cat", "\x1b[32mcat\x1b[0m").encode()).content == PROSE


def test_a_folder_is_its_texts_in_reading_order(tmp_path):
    with refused("no_texts_in"):
        open_text(tmp_path)
    for name in ("10.txt", "2.TXT", ".hidden.txt", "cover.jpg"):
        (tmp_path / name).write_text(name)
    assert open_text(tmp_path).content == "2.TXT\n10.txt"


def test_several_files_in_different_encodings(tmp_path):
    (tmp_path / "a.txt").write_bytes(CHINESE.strip().encode("gbk"))
    (tmp_path / "b.txt").write_bytes(FRENCH.encode("utf-16"))
    assert open_text([tmp_path / "a.txt", tmp_path / "b.txt"]).content == CHINESE + FRENCH


def picture(kind):
    file = io.BytesIO()
    Image.new("RGB", (40, 40), "red").save(file, kind)
    return file.getvalue()


def docx():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("[Content_Types].xml", "<Types/>")
        archive.writestr("word/document.xml", PROSE)
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (picture("png"), "PNG"),
        (picture("pdf"), "PDF"),
        (b"%PDF-1.4\n1 0 obj\n<<>>\nendobj\n", "PDF"),
        (docx(), "DOCX"),
        (rb"{\rtf1\ansi " + PROSE.encode() + b"}", "RTF"),
    ],
    ids=["png", "pdf", "ascii pdf", "docx", "rtf"],
)
def test_other_kinds_of_file_are_named(tmp_path, content, kind):
    with refused("not_text") as caught:
        read(tmp_path, content)
    assert f"its format is {kind}." in str(caught.value)


@pytest.mark.parametrize("content", [b"", b" \r\n", b"\xef\xbb\xbf"])
def test_an_empty_file(tmp_path, content):
    with refused("empty_text"):
        read(tmp_path, content)


def test_a_file_over_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.txt").open("wb") as file:
        file.truncate(1_000_000_001)
    with refused("text_too_large"):
        open_text(tmp_path / "huge.txt")


@given(st.text(min_size=1))
def test_characters_round_trip(text):
    tokenizer = CharTokenizer.from_text(text)
    assert tokenizer.characters == "".join(sorted(set(text)))
    assert tokenizer.decode(tokenizer.encode(text)) == text


SUBWORDS = SubwordTokenizer.from_text(PROSE, 300)


@given(st.text())
def test_subwords_round_trip_on_any_text(text):
    ids = SUBWORDS.encode(text)
    assert SUBWORDS.decode(ids) == b"".join(map(SUBWORDS.piece, ids)).decode() == text


def test_subwords_are_whole_words_and_name_split_characters():
    assert SUBWORDS.labels(SUBWORDS.encode(" hello你")) == [" hello", "你¹", "你²", "你³"]
    assert SUBWORDS.encode(PROSE) == SUBWORDS.bpe.encode(PROSE).ids  # cutting into passages changes nothing


def test_marks_stay_with_their_letters():
    sentence = "सुबह की रेलगाड़ी घाटी में पहुँची"
    tokenizer = SubwordTokenizer.from_text(f"{sentence}\n" * 20, 400)
    assert [label.strip() for label in tokenizer.labels(tokenizer.encode(sentence))] == sentence.split()


@pytest.mark.parametrize("letter", "a你1- ")
def test_merges_are_learned_from_short_pieces_even_without_spaces(letter):
    pieces = SUBWORDS.bpe.pre_tokenizer.pre_tokenize_str(letter * 5000)
    assert max(stop - start for _, (start, stop) in pieces) <= 25


@pytest.mark.parametrize("tokenizer", ["char", "bpe"])
def test_a_prepared_text_is_split_nine_to_one_and_reads_back(tmp_path, tokenizer):
    content = PROSE + CHINESE
    dataset = nanogpt.prepare(Text("mixed", content), tmp_path / "data", tokenizer=tokenizer, split="last")
    stored = np.fromfile(tmp_path / "data" / "train.bin", dtype=np.uint16)
    assert dataset.tokenizer.decode(stored) == content[: int(0.9 * len(content))]
    assert dataset.text().content == content


def test_ids_never_wrap(tmp_path):
    content = "".join(map(chr, range(0x20000, 0x20000 + 70_000)))
    dataset = nanogpt.prepare(Text("many", content), tmp_path / "data", split="last")
    assert dataset.val.max() == 69_999
    assert dataset.text().content == content


def test_preparing_never_overwrites_another_text(tmp_path, prose):
    nanogpt.prepare(prose, tmp_path / "data")
    assert nanogpt.prepare(prose, tmp_path / "data").info.characters == len(PROSE)
    with refused("folder_in_use"):
        nanogpt.prepare("names", tmp_path / "data")


def test_a_pass_visits_each_window_once():
    batches = [get_batch(np.arange(1010), 10, 4, step, 1, torch.device("cpu")) for step in range(25)]
    x, y = (torch.cat(part) for part in zip(*batches, strict=True))
    assert torch.equal(y, x + 1)
    assert len(x.unique()) == 1000


def test_baselines_on_a_text_whose_answer_is_known():
    cycle = np.tile([0, 1, 2, 3], 1000)
    losses = baseline_losses(cycle, cycle[:401], vocab_size=8)
    assert vars(losses) == pytest.approx(
        {"guessing": np.log(8), "frequencies": np.log(4), "pairs": 0}, abs=0.01
    )
