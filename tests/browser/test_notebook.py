"""What a notebook shows, and the page that it starts."""

import sys
from types import SimpleNamespace

import httpx
import psutil
import pytest
import torch
from playwright.sync_api import expect

import nanogpt
from benchmarks.browser import open_page, open_tab
from tests import theirs
from tests.browser.actions import press, refusal, type_in, upload
from tests.helpers import PROSE, is_gone, start, wait_until
from tests.stand_ins import Proxy, serving


def test_attention_draws_itself_offline_with_its_text_as_text(page):
    page.set_content(nanogpt.load("shakespeare").attention("&c; 'tis")._repr_mimebundle_()["text/html"])
    frame = page.frame_locator("iframe")
    frame.locator('[data-pick="1.2"]').click()
    expect(frame.locator("#name")).to_contain_text("Layer 1, head 2")
    expect(frame.locator("#heatmap .xtick")).to_have_text(list("&c;␣'tis"))


def test_a_checkpoint_is_uploaded_after_its_text_and_then_looked_into(page, tmp_path):
    model = theirs.GPT(nanogpt.GPTConfig(len(set(PROSE)), n_layer=2, n_embd=16, block_size=32))
    torch.save(model.state_dict(), tmp_path / "ckpt.pt")
    open_tab(page, "models")
    upload(page, "models-upload", "ckpt.pt", (tmp_path / "ckpt.pt").read_bytes())
    expect(refusal(page)).to_contain_text("the chosen text has 63")
    open_tab(page, "text")
    upload(page, "text-upload", "input.txt", PROSE.encode())
    expect(page.locator("#text-summary")).to_contain_text(f"{len(PROSE):,}")
    open_tab(page, "models")
    upload(page, "models-upload", "ckpt.pt", (tmp_path / "ckpt.pt").read_bytes())
    expect(page.locator("#models-model input")).to_have_value("ckpt")
    for tab, picture in (("generate", "bars"), ("attention", "chart"), ("inside", "chart")):
        open_tab(page, tab)
        expect(page.locator(f"#{tab}-{picture} .main-svg").first).to_be_visible()


@pytest.fixture
def proxy():
    """Stands in for Colab's."""
    with serving(Proxy, prefix="") as proxy:
        yield proxy


def test_through_a_proxy_it_is_the_owners_app_and_nobody_elses(browser, proxy, tmp_path, monkeypatch):
    address = f"{proxy.address}/"
    monkeypatch.setitem(
        sys.modules, "google.colab", SimpleNamespace(output=SimpleNamespace(eval_js=lambda _: address))
    )

    first = nanogpt.launch(tmp_path)
    family = [psutil.Process(first.process.pid), *psutil.Process(first.process.pid).children()]
    app = nanogpt.launch(tmp_path)
    try:
        assert len(family) == 2 and all(map(is_gone, family))
        proxy.target = f"http://127.0.0.1:{app.port}"
        for stranger in (address, first.url, f"{address}config"):
            assert httpx.get(stranger, trust_env=False).status_code == 403

        page = open_page(browser, app.url)
        upload(page, "text-upload", "input.txt", PROSE.encode())
        expect(page.locator("#text-summary")).to_contain_text(f"{len(PROSE):,}")
        open_tab(page, "train")
        page.get_by_label("5 minutes").wait_for()  # which a shared page does not offer
        page.get_by_label("By steps").check()
        type_in(page, "train-steps", "30")
        press(page, "Start training")
        expect(page.locator("#train-status")).to_contain_text("Finished", timeout=60_000)
        expect(page.locator("#train-chart .main-svg").first).to_be_visible()
        page.context.close()
    finally:
        app.close()


def test_the_page_ends_with_its_notebook(tmp_path):
    kernel = start(
        "-c", "import nanogpt, time; nanogpt.launch(); print(flush=True); time.sleep(99)", cwd=tmp_path
    )
    kernel.stdout.readline()
    family = psutil.Process(kernel.pid).children(recursive=True)
    kernel.kill()
    assert len(family) == 2
    assert wait_until(lambda: all(map(is_gone, family)))
