"""Fixed regions: named ones, and the cells of a grid."""

import operator
from collections.abc import Sequence
from itertools import pairwise, product

from edgefsl.errors import InputError
from edgefsl.images import Region

Grid = tuple[int, int]  # columns, rows

MAX_REGIONS = 256  # cells included
MAX_NAME_LENGTH = 64
SEPARATOR = "/"  # between a region's name and its cell's


def checked_grid(grid: Sequence[int]) -> Grid:
    try:
        columns, rows = map(operator.index, grid)
    except (TypeError, ValueError):
        raise InputError(f"grid must be two whole numbers (columns, rows), not {grid!r}") from None
    if min(columns, rows) < 1:
        raise InputError(f"a grid needs a column and a row at least, not {columns}x{rows}")
    return columns, rows


def checked_name(name: str) -> str:
    if not (isinstance(name, str) and name.strip() and name.isprintable()) or SEPARATOR in name:
        raise InputError(f"a region's name must be printable text with no {SEPARATOR}, not {name!r}")
    if len(name) > MAX_NAME_LENGTH:
        raise InputError(f"a region's name may have {MAX_NAME_LENGTH} characters, not {len(name)}")
    return name.strip()


def cells(name: str, region: Region, grid: Grid | None) -> list[tuple[str, Region]]:
    """The named cells of a region, row by row; or the region itself if there is no grid."""
    if grid is None:
        return [(name, region)]
    if region.width < grid[0] or region.height < grid[1]:
        raise ValueError(
            f"{region.width}×{region.height} pixels are too few for a grid of {grid[0]}x{grid[1]}"
        )
    across, down = (
        list(enumerate(pairwise(start + length * step // count for step in range(count + 1)), 1))
        for start, length, count in zip(region[:2], region[2:], grid, strict=True)
    )
    prefix = name and name + SEPARATOR
    return [
        (f"{prefix}r{row}c{column}", Region(left, top, right - left, bottom - top))
        for (row, (top, bottom)), (column, (left, right)) in product(down, across)
    ]
