import json
import os
import shutil
import signal
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from PIL import Image

from edgefsl import Classifier, Encoder
from edgefsl.bundle import Bundle, write_bundle
from edgefsl.bundle.cache import export_from_template

ROOT = Path(__file__).parent.parent

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background jobs ignore Ctrl-C


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        from edgefsl.backends.cuda.device import gpu_present

        if not gpu_present():
            pytest.skip("needs an NVIDIA GPU, or .ci/test-cuda")


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    """Tests never touch the user's own cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EDGEFSL_CACHE", str(folder := tmp_path_factory.mktemp("cache")))
        yield folder


@pytest.fixture(scope="session")
def bundle_path(tmp_path_factory):
    """A real `mobilenet-small` bundle: the one in EDGEFSL_TEST_BUNDLE, or else a fresh export."""
    if exported_elsewhere := os.environ.get("EDGEFSL_TEST_BUNDLE"):
        return Path(exported_elsewhere).resolve()
    export_from_template("mobilenet-small", path := tmp_path_factory.mktemp("bundle") / "small.bundle")
    return path


@pytest.fixture(scope="session")
def format_1_bundle(bundle_path, tmp_path_factory):
    """The test bundle as edgefsl 0.1 would have written it."""
    path = tmp_path_factory.mktemp("format-1") / "small.bundle"
    with zipfile.ZipFile(bundle_path) as new, zipfile.ZipFile(path, "w") as old:
        manifest = json.loads(new.read("manifest.json")) | {"format_version": 1}
        del manifest["graphs"]
        manifest["checksums"] = {
            name: digest for name, digest in manifest["checksums"].items() if "/" not in name
        }
        old.writestr("manifest.json", json.dumps(manifest))
        for name in manifest["checksums"]:
            old.writestr(name, new.read(name))
    return path


@pytest.fixture(scope="session")
def encoder(bundle_path):
    with Encoder(bundle_path, backend="cpu") as opened:
        yield opened


@pytest.fixture(scope="session")
def examples():
    """The shipped images: `support/` with four classes of five, and twelve in `query/`."""
    return ROOT / "examples"


@pytest.fixture(scope="session")
def shared_data():
    """Larger sets of real images, which the project may not ship."""
    folder = Path(os.environ.get("EDGEFSL_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("needs the labelled image sets; set EDGEFSL_TEST_DATA")
    return folder


@pytest.fixture(scope="session")
def run_cli():
    """Run `edgefsl` in its own process, and check its status and that it shows no traceback."""

    def run(*arguments, status=0, **options):
        command = [sys.executable, "-m", "edgefsl", *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
        assert "Traceback" not in result.stderr, result.stderr
        assert status is None or result.returncode == status, result.stderr
        return result

    return run


@pytest.fixture(scope="session")
def queries(examples):
    return sorted((examples / "query").iterdir())


@pytest.fixture
def photo(queries):
    with Image.open(queries[0]) as image:
        return image.convert("RGB")


@pytest.fixture
def support_copy(examples, tmp_path):
    return Path(shutil.copytree(examples / "support", tmp_path / "support"))


@pytest.fixture
def classifier(examples, encoder):
    return Classifier.from_folder(examples / "support", encoder)


@pytest.fixture(scope="session")
def saved(examples, encoder, tmp_path_factory):
    """A saved classifier of the shipped examples. Copy it before changing it."""
    path = tmp_path_factory.mktemp("saved") / "waste.fsl"
    Classifier.from_folder(examples / "support", encoder).save(path)
    return path


@pytest.fixture
def altered_bundle(bundle_path, tmp_path):
    """Make a copy of the bundle with other manifest fields."""

    def alter(**fields):
        bundle, path = Bundle(bundle_path), tmp_path / "altered.bundle"
        manifest, graphs = replace(bundle.manifest, **fields), {"fp32": bundle.graph("fp32")}
        write_bundle(path, manifest, graphs, bundle.probe_pixels, bundle.probe_features)
        return path

    return alter


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not chromium:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Chromium on the PATH")
    with playwright.sync_playwright() as driver:
        offline = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]
        yield driver.chromium.launch(executable_path=chromium, args=[*offline, "--disable-sync"])
