"""The proof's steps that compare a GPU's answers with the CPU's: checks.py STEP SCRATCH_FOLDER."""

import json
import math
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.proof import scenes
from benchmarks.proof.__main__ import CHECKOUT, RUNS, SKIPPED
from edgefsl import Encoder
from edgefsl.backends.cuda.device import gpu_present
from edgefsl.bundle import PROBE_COSINE
from edgefsl.images import Region

SAMPLE = CHECKOUT / "export" / "edgefsl_export" / "sample"
CROPS_PER_PHOTO = 15  # 360 queries, which are solved as one task
ON_KERNEL = ["--iterations", "200"]  # enough work that `classify` loads the kernel
MIN_AGREEMENT, MAX_ANOMALY_GAP, MIN_OVERLAP = 0.99, 0.1, 0.75
RANDOM = np.random.default_rng(0)


def edgefsl(*arguments: object) -> subprocess.CompletedProcess[str]:
    print("$ edgefsl", *arguments)
    result = subprocess.run(
        [sys.executable, "-m", "edgefsl", *map(str, arguments)], capture_output=True, text=True
    )
    print(result.stderr.strip())
    result.check_returncode()
    return result


def require(found: object, what: str) -> None:
    if not found:
        print(f"Needs {what}")
        sys.exit(SKIPPED)


def gpu_backends() -> list[str]:
    require(find_spec("onnxruntime"), "the cpu extra, to compare with")
    import onnxruntime

    installed = {
        "tensorrt": find_spec("tensorrt"),
        "cuda": "CUDAExecutionProvider" in onnxruntime.get_available_providers(),
    }
    return [name for name, found in installed.items() if found and gpu_present()]


def crops(scratch: Path) -> Path:
    """A folder of classes, of random crops of the TrashNet photos that the exporter ships."""
    if not (folder := scratch / "crops").exists():
        for path in sorted(SAMPLE.glob("trashnet/*/*")):
            (folder / path.parent.name).mkdir(parents=True, exist_ok=True)
            photo = Image.open(path)
            for number in range(CROPS_PER_PHOTO):
                left, top, right, bottom = RANDOM.uniform(0, 0.25, 4) * np.tile(photo.size, 2)
                crop = photo.crop((left, top, photo.width - right, photo.height - bottom))
                crop.save(folder / path.parent.name / f"{number}-{path.name}")
    return folder


def backends(scratch: Path) -> None:
    require(names := gpu_backends(), "a GPU, with TensorRT or onnxruntime-gpu")
    photos = sorted(SAMPLE.glob("*/*/*.jpg"))
    expected, failures = Encoder(backend="cpu").embed(photos), 0
    for precision in "fp16", "fp32":
        for name in names:
            try:
                with Encoder(backend=name, precision=precision) as encoder:
                    features = np.concatenate([encoder.embed(photos[:1]), encoder.embed(photos[1:])])
            except Exception as error:
                print(f"{name}, {precision}: {error!r}")
                failures += 1
                continue
            cosine = 1 - np.square(features - expected).sum(axis=1).max() / 2
            print(f"{encoder.backend.description}: lowest cosine {cosine:.6f} over {len(photos)} photos")
            failures += not cosine >= PROBE_COSINE[precision]
    sys.exit(bool(failures))


def export(scratch: Path) -> None:
    edgefsl("export", "--backbone", "mobilenet", "--output", scratch / "fresh.bundle")


def classify(scratch: Path) -> None:
    task = ["--support", CHECKOUT / "examples/support", "--query", crops(scratch)]
    compare(scratch, task, [*task, *ON_KERNEL])


def inspection(scratch: Path) -> None:
    compare(scratch, scenes.turned_cookies(scratch / "turned"), scenes.trays(scratch / "trays"))


def finding(scratch: Path) -> None:
    compare(scratch, scenes.belt(scratch / "belt"))


def compare(scratch: Path, *jobs: list[object]) -> None:
    """Run each job on the CPU and on each GPU back end, with the bundle that `export` made if it ran."""
    model = fresh if (fresh := scratch / "fresh.bundle").exists() else "mobilenet"
    names, failures = gpu_backends(), 0
    for job in jobs:
        expected, _ = answers(*job, "--model", model, "--backend", "cpu")
        print(f"cpu: {len(expected)} images, with {sum(len(objects_of(one)) for one in expected)} objects")
        for name in names:
            found, messages = answers(*job, "--model", model, "--backend", name, "--verbose")
            same = [agree(*pair) for pair in zip(found, expected, strict=True)]
            print(f"{name}: {sum(same)} of {len(same)} answers are the CPU's")
            failures += np.mean(same) < MIN_AGREEMENT
            if ON_KERNEL[0] in job and "Loaded the solver kernel" not in messages:
                print("The solver kernel did not run")
                failures += 1
    require(names, "a GPU, with TensorRT or onnxruntime-gpu")
    sys.exit(bool(failures))


def answers(*arguments: object) -> tuple[list[dict], str]:
    """What `classify` answers, and its messages."""
    result = edgefsl("classify", *arguments, "--format=json")
    return json.loads(result.stdout), result.stderr


def objects_of(answer: dict) -> list[dict]:
    return sorted(answer.get("objects") or [], key=lambda one: one["region"])


def agree(found: dict, expected: dict) -> bool:
    """Whether two answers have one label and verdict, and close anomalies and regions; objects too."""
    anomalies, regions = ([one.get(field) for one in (found, expected)] for field in ("anomaly", "region"))
    return (
        all(found.get(field) == expected.get(field) for field in ("label", "verdict", "count"))
        and math.isclose(*(anomaly or 0 for anomaly in anomalies), rel_tol=MAX_ANOMALY_GAP)
        and (None in regions or Region(*regions[0]).overlap(Region(*regions[1])) >= MIN_OVERLAP)
        and all(map(agree, objects_of(found), objects_of(expected)))
    )


def speed(scratch: Path) -> None:
    subprocess.run([sys.executable, "-m", "benchmarks.speed.gpu_speed", crops(scratch), *RUNS], check=True)


if __name__ == "__main__":
    step, scratch = sys.argv[1:]
    checks = backends, export, classify, inspection, finding, speed
    {check.__name__: check for check in checks}[step](Path(scratch))
