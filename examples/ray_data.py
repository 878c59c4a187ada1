"""Label an archive of images with a saved classifier on Ray Data, and write the answers as Parquet.

python examples/ray_data.py parts.fsl s3://bucket/images s3://bucket/labels
"""

import argparse
from pathlib import Path

import pyarrow as pa
import ray.data

from edgefsl import Classifier

SUFFIXES = ["jpg", "jpeg", "png", "webp", "avif", "heic", "tif", "tiff", "bmp"]
# Stated, so that a batch with no error in it has the same column types as the others.
SCHEMA = pa.schema(
    {
        "path": pa.string(),
        "label": pa.string(),
        "status": pa.string(),
        "confidence": pa.float32(),
        "error": pa.string(),
        "verdict": pa.string(),
        "reason": pa.string(),
        "count": pa.int32(),
    }
)


class Worker:
    """Ray makes one of these in each worker process, so the network loads once there."""

    def __init__(self, classifier_file: Path) -> None:
        self.classifier = Classifier.load(classifier_file)

    def __call__(self, batch: pa.Table) -> pa.Table:
        # With `alone`, an image's answer does not depend on which others Ray put in its batch.
        predictions = self.classifier.predict(batch["bytes"].to_pylist(), alone=True, keep_going=True)
        paths = batch["path"].to_pylist()
        rows = [{**answer.to_dict(), "path": path} for answer, path in zip(predictions, paths, strict=True)]
        return pa.Table.from_pylist(rows, SCHEMA)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("classifier", type=Path, help="a saved classifier, at this path on every machine")
    parser.add_argument("images", help="a folder or a bucket, read at any depth")
    parser.add_argument("output", help="a new folder or bucket path for the Parquet files")
    parser.add_argument("--workers", type=int, default=1, help="usually one a machine, or one a GPU")
    parser.add_argument("--cpus", type=float, default=1, help="to reserve for each worker")
    parser.add_argument("--gpus", type=float, default=0, help="to reserve for each worker")
    arguments = parser.parse_args()

    files = ray.data.read_binary_files(arguments.images, include_paths=True, file_extensions=SUFFIXES)
    answers = files.map_batches(
        Worker,
        fn_constructor_args=[arguments.classifier.resolve()],
        compute=ray.data.ActorPoolStrategy(size=arguments.workers),
        num_cpus=arguments.cpus,
        num_gpus=arguments.gpus,
        batch_size=128,
        batch_format="pyarrow",
    )
    answers.write_parquet(arguments.output, mode=ray.data.SaveMode.ERROR)


if __name__ == "__main__":
    main()
