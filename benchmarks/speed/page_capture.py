"""A burst of captures in the page, at many good examples: how soon each is shown, and when all are saved.

Needs Playwright and Chromium. FOLDER holds photos of good parts, which are shifted to make up the number.
"""

import shutil
import statistics
import tempfile
import time
from pathlib import Path

import click
import httpx
import numpy as np
from PIL import Image, ImageChops
from playwright.sync_api import expect, sync_playwright

from benchmarks.belts import write_h264
from benchmarks.speed.processes import EDGEFSL
from benchmarks.speed.service_load import LOOPBACK, serving
from edgefsl import Classifier

KEY_INTERVAL_MS = 500
# From the key to the frame that draws one more thumbnail, which may be pending or already saved.
TIME_KEYS = """() => {
    const shown = () => {
        const [saved, pending] = [...document.querySelectorAll(".class-card .badge")].filter(
            (badge) => /\\d/.test(badge.textContent)).map((badge) => Number(badge.textContent.match(/\\d+/)));
        return saved + (pending ?? 0);
    };
    window.delays = [];
    addEventListener("keydown", ({timeStamp}) => {
        const before = shown();
        const note = () => delays.push(performance.now() - timeStamp);
        const look = () => shown() > before ? note() : requestAnimationFrame(look);
        requestAnimationFrame(look);
    }, true);
}"""


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--model", default="mobilenet")
@click.option("--examples", default=200)
@click.option("--captures", default=10)
def main(folder: Path, model: str, examples: int, captures: int) -> None:
    photos = [Image.open(path).convert("RGB") for path in sorted(folder.iterdir())]
    parts = [ImageChops.offset(photos[n % len(photos)], n // len(photos), 0) for n in range(examples + 50)]
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as driver:
        file, clip = Path(scratch, "parts.fsl"), Path(scratch, "parts.mp4")
        with Classifier(model, normal="good") as classifier:
            classifier.add("good", parts[:examples])
            classifier.prepare()
            classifier.save(file)
        size = parts[0].width // 2 * 2, parts[0].height // 2 * 2
        write_h264(clip, (np.asarray(part.resize(size)) for part in parts[examples:]), size)
        with serving([EDGEFSL, "serve", "--support", file, "--source", clip, "--loop", "--port"]) as service:
            address = f"http://{LOOPBACK}:{service.port}"
            page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            page.goto(f"{address}/#teach")
            expect(page.locator("#answer")).to_be_visible(timeout=120_000)
            page.evaluate(TIME_KEYS)
            for _ in range(captures):
                page.keyboard.press("1")
                page.wait_for_timeout(KEY_INTERVAL_MS)
            started = time.monotonic()
            expect(page.locator(".pending")).to_have_count(0, timeout=600_000)
            seconds, delays = time.monotonic() - started, page.evaluate("delays")
            fits = httpx.get(f"{address}/status", trust_env=False).json()["revision"]
    click.echo(f"{len(delays)} shown: median {statistics.median(delays):.0f} ms, worst {max(delays):.0f} ms")
    click.echo(f"learnt in {fits} fits, and saved {seconds:.1f} s after the last key")


if __name__ == "__main__":
    main()
