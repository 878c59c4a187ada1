import os
import shutil
import subprocess
import sys
from importlib.util import find_spec

import pytest

from edgefsl import Classifier

pytestmark = pytest.mark.skipif(not find_spec("ray"), reason='needs Ray: pip install "ray[data]"')

ON_A_LOCAL_RAY = """
import ray, runpy, sys
# With the count of TPUs given, Ray does not ask the cloud's metadata server for their type.
size = dict(num_cpus=3, num_gpus=0, resources={"TPU": 0}, object_store_memory=10**8)
ray.init("local", include_dashboard=False, **size)
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""


def offline_environment(home):
    """Ray contacts nothing but loopback under these settings."""
    # Without this file it asks the metadata servers which cloud it is on, even with usage statistics off.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    return os.environ | {
        "HOME": str(home),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, this makes the node's address loopback
    }


def test_ray_gives_each_image_the_answer_that_it_gets_here(tmp_path, examples, saved):
    from pyarrow import parquet

    images = shutil.copytree(examples / "query", tmp_path / "images/monday").parent
    (images / "broken.JPG").write_bytes(b"no image")
    (images / "notes.txt").write_text("passed over")
    arguments = [examples / "ray_data.py", saved, images, tmp_path / "labels", "--workers", "2"]
    command = [sys.executable, "-c", ON_A_LOCAL_RAY, *arguments]
    subprocess.run(command, env=offline_environment(tmp_path), check=True, timeout=600)

    rows = parquet.read_table(tmp_path / "labels").sort_by("path").to_pylist()
    with Classifier.load(saved) as classifier:
        expected = classifier.predict(images, alone=True, keep_going=True)
    assert [(row["path"], row["label"], row["status"]) for row in rows] == [
        (answer.path, answer.label, answer.status) for answer in expected
    ]
    assert [row["status"] for row in rows] == ["error", *["ok"] * 12]
    assert [row["confidence"] for row in rows[1:]] == pytest.approx(
        [a.confidence for a in expected[1:]], abs=1e-3
    )
