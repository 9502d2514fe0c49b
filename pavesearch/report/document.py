"""The report: which blocks it holds, in which order, and the files that it is written to."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import vl_convert

from pavesearch.data.text import printable
from pavesearch.records.files import file_stem, write_atomically, write_csv
from pavesearch.report.blocks import Block, Figure, Gallery, Table
from pavesearch.report.comparison import CV_SCORE, Comparison
from pavesearch.report.freshness import REPORT_NAME
from pavesearch.report.latex import table_source
from pavesearch.report.markup import templates
from pavesearch.report.render import Draw
from pavesearch.report.sections import compare, data, images, methods, model, search
from pavesearch.report.sections.convergence import convergence
from pavesearch.report.view import ArmView, StudyView, outline

SHORT_REPORT = (
    "This is the short report that ends a run. The command pavesearch report adds every arm, the search "
    "and feature figures, and writes each figure and table as files for a paper."
)


@dataclass(frozen=True)
class Chapter:
    title: str
    blocks: list[Block]
    subject: str = ""  # tells its files from those of the other arms or feature sets

    def stem(self, block: Figure | Table | Gallery) -> str:
        return f"{block.name}-{file_stem(self.subject)}" if self.subject else block.name


def _comparison_blocks(comparison: Comparison, complete: bool) -> Iterator[Block]:
    yield from compare.summary(comparison)
    yield from data.shortcut_cautions(comparison.studies[0])
    yield from compare.ranking(comparison)
    yield from convergence(comparison, "evaluations")
    yield from convergence(comparison, "seconds") if complete else ()
    metrics = [comparison.metric, *(compare.LEADING_METRICS if complete else [])]
    for metric in dict.fromkeys(metrics):
        yield from compare.score_boxes(comparison, metric)
    for part in (compare.differences, compare.paired_tests):
        yield from part(comparison, comparison.metric)
        yield from part(comparison, CV_SCORE)
    for metric in ("car", "f1") if complete else ():
        yield from compare.class_boxes(comparison, metric)
        yield from compare.class_tests(comparison, metric)


def _model_blocks(arm: ArmView, complete: bool) -> Iterator[Block]:
    yield from model.class_metrics(arm)
    yield from model.confusion(arm)
    if complete:
        yield from model.threshold_curves(arm)
        yield from model.selected_features(arm)
        yield from model.training_curves(arm)
        yield from images.augmentation(arm)
    yield from model.examples(arm)
    yield from model.chosen_parameters(arm)


def _search_chapters(arm: ArmView) -> Iterator[Chapter]:
    for stage in range(len(arm.spec.stages)):
        searched = search.Search(arm, stage)
        if searched.domains and len(searched.trials):
            repeat = int(searched.trials["repeat"].min())
            blocks = search.stopped_early(searched) + search.importance(searched)
            for part in (search.population, search.pareto, search.parallel_coordinates, search.trajectories):
                blocks += part(searched, repeat)
            subject = searched.subject
            yield Chapter(f"Search: {subject}", blocks + search.best_trials(searched, repeat), subject)


def _trouble_blocks(study: StudyView) -> Iterator[Block]:
    for arm in study.arms:
        for stage in range(len(arm.spec.stages)):
            yield from search.bound_hints(search.Search(arm, stage))
    yield from search.failures(study.arms)


def _feature_blocks(study: StudyView, features: str) -> Iterator[Block]:
    for part in (data.relieff_ranking, data.distributions, data.feature_tables):
        yield from part(study, features)
    one_per_class = {study.rows["labels"][row]: row for row in images.sample_rows(study)}
    for place, row in enumerate(one_per_class.values()):
        # Every class gets its pictures; profiles and notes are given once.
        stages = images.feature_stages(study, features, row)
        yield from (block for block in stages if not place or isinstance(block, Gallery))


def _chapters(study: StudyView, complete: bool) -> Iterator[Chapter]:
    comparison = Comparison([study])
    yield Chapter("Comparison", list(_comparison_blocks(comparison, complete)))
    yield Chapter("Bounds and failures", list(_trouble_blocks(study)))
    arms = (
        (comparison.ranked | comparison.arms).values() if complete else list(comparison.ranked.values())[:1]
    )
    for arm in arms:
        yield Chapter(f"Model: {arm.spec.name}", list(_model_blocks(arm, complete)), arm.spec.name)
        yield from _search_chapters(arm) if complete else ()
    yield Chapter("Data", data.class_counts(study) + images.samples(study))
    for features in data.feature_sets(study) if complete else ():
        yield Chapter(f"Features: {features}", list(_feature_blocks(study, features)), features)
    tables = methods.search_settings(study) + methods.splits(study) + methods.provenance(study)
    yield Chapter("Methods", [*methods.paragraph(study), *tables])


def _write_tables(tables: Path, chapters: list[Chapter]) -> None:
    for chapter in chapters:
        for block in chapter.blocks:
            if isinstance(block, Table):
                stem = chapter.stem(block)
                write_csv(tables / f"{stem}.csv", block.data)
                write_atomically(tables / f"{stem}.tex", table_source(block, stem))


def _write_figure(figures: Path, stem: str, svg: str) -> None:
    write_atomically(figures / f"{stem}.svg", svg)
    write_atomically(figures / f"{stem}.pdf", vl_convert.svg_to_pdf(svg))


def write_document(path: Path, draw: Draw, key: str, *, complete: bool) -> Path:
    study = StudyView(path)
    chapters, folder = list(_chapters(study, complete)), study.folder.path
    if complete:
        write_csv(folder / "report" / "tables" / "split-rows.csv", methods.split_rows(study))
    summary = f"{outline(study.spec)}. {'' if complete else SHORT_REPORT}"
    return write_chapters(
        folder, summary, chapters, methods.paragraph(study)[0].text, draw, key, complete=complete
    )


def write_chapters(
    folder: Path,
    summary: str,
    chapters: list[Chapter],
    methods_text: str,
    draw: Draw,
    key: str,
    *,
    complete: bool,
) -> Path:
    """Write report.html and, if `complete`, each figure and table as files."""
    chapters = [chapter for chapter in chapters if chapter.blocks]
    specs = {
        chapter.stem(block): block.standalone()
        for chapter in chapters
        for block in chapter.blocks
        if isinstance(block, Figure) or (complete and isinstance(block, Gallery))
    }
    drawings = {}
    for stem, svg in zip(specs, draw(list(specs.values())), strict=True):
        drawings[stem] = svg
        if complete:
            _write_figure(folder / "report" / "figures", stem, svg)
    if complete:
        _write_tables(folder / "report" / "tables", chapters)
        write_atomically(folder / "report" / "methods.txt", f"{methods_text}\n")
    page = templates().get_template("report.jinja")
    report = folder / REPORT_NAME
    write_atomically(
        report,
        page.render(
            name=printable(folder.name), key=key, outline=summary, chapters=chapters, drawings=drawings
        ),
    )
    return report
