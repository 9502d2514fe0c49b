"""Features of a folder of images, as a table."""

from pathlib import Path

import numpy as np
import pandas as pd

from pavesearch.cluster.connect import connected
from pavesearch.cluster.threaded import run_to_end
from pavesearch.data import load_dataset
from pavesearch.data.folders import list_images
from pavesearch.data.inspection import load_unlabelled
from pavesearch.errors import InputError
from pavesearch.features import FeatureSet, create_features
from pavesearch.features.cache import RowCache
from pavesearch.records.files import write_csv
from pavesearch.study.images import Images
from pavesearch.study.settings import Venue


def export_features(
    source: Path, spec: str, out: Path, venue: Venue, *, label: str | None = None, groups: str | None = None
) -> None:
    """Write a row per image. Labelled images get their label, group and split too, for a study to read."""
    features = create_features(spec)
    if not features.tabular:
        raise InputError(f"{features.spec} gives pictures, not columns, so it cannot be written as a table.")
    if out.suffix.lower() != ".csv" or out.is_dir() or out.resolve() == source.resolve():
        raise InputError(f"--out must name a .csv file other than the input, not {out}.")
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write to {out}: {out.parent} is not a folder that can be made.") from error
    images, facts = _read_images(source, label, groups)
    rows = _cached_rows(features, images, venue.row_cache)
    if rows is None:
        with connected(venue.address, venue.cpus) as shared:
            rows = run_to_end(_extract(features, images, venue, shared))
    values = pd.DataFrame(rows, columns=features.column_names(rows.shape[1]))
    write_csv(out, pd.concat([pd.DataFrame(facts), values], axis=1))
    print(f"Wrote {len(rows):,} rows of {rows.shape[1]} features to {out}.")


def _read_images(source: Path, label: str | None, groups: str | None) -> tuple[Images, dict[str, object]]:
    if source.is_dir() and len({Path(name).parent for name in list_images(source)[0]}) == 1:
        names, paths, digests = load_unlabelled(source)
        return Images(paths, digests), {"path": names}
    dataset = load_dataset(source, label=label, groups=groups)
    if dataset.kind != "images":
        raise InputError(f"{source} is a table of features already. Give a folder of images.")
    facts = {
        "path": dataset.names,
        "label": np.array(dataset.classes)[dataset.labels],
        "group": dataset.groups,
    }
    if dataset.fixed_test is not None:
        facts["split"] = np.where(dataset.fixed_test, "test", "train")
    return Images(dataset.paths, dataset.digests), facts


def _cached_rows(features: FeatureSet, images: Images, cache: RowCache) -> np.ndarray | None:
    found = [cache.read(part.key, images.digests) for part in features.parts]
    complete = [rows for rows, missing in found if rows is not None and not len(missing)]
    return np.hstack(complete) if len(complete) == len(found) else None


async def _extract(features: FeatureSet, images: Images, venue: Venue, shared: bool) -> np.ndarray:
    from pavesearch.cluster.session import Session
    from pavesearch.study.matrices import Matrices

    session = Session(shared=shared, user=venue.user, study=features.spec, cpus=venue.cpus, gpus=venue.gpus)
    async with session.working():
        return await Matrices(session, venue.row_cache, images, print).rows(features)
