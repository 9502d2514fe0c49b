"""What a user must be told about a cut, and results too doubtful to write."""

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import median

from pavesearch.data.annotations.naming import Renaming, class_key, is_value
from pavesearch.data.annotations.photo import Outcome
from pavesearch.data.text import counted, listed, name_key
from pavesearch.errors import InputError

_FEWEST_PHOTOS = 3  # one to test on, and two to cross-validate
# Our choices.
_BACKGROUND_SHARE = 0.6
_WIDEST_BOX = 2  # patch sides


def refuse_marked_background(outcomes: Sequence[Outcome], renaming: Renaming) -> None:
    """Masks with a white background would otherwise give sound pavement as damage."""
    shares = [outcome.mask_shares for outcome in outcomes if outcome.mask_shares]
    for name, share in sum(shares, Counter[str]()).items():
        is_damage = is_value(name) and name not in renaming and renaming.renamed(name)
        if is_damage and share > _BACKGROUND_SHARE * len(shares):
            raise InputError(
                f"The value {name} fills {share / len(shares):.0%} of the masks, and may be the background. "
                f"Say what the values are, as in --map '{name}=background,0=crack'."
            )


def notices(outcomes: Sequence[Outcome], renaming: Renaming, size: int) -> Iterator[str]:
    def photos(kind: str) -> list[str]:
        return [outcome.photo for outcome in outcomes if getattr(outcome, kind)]

    if failed := photos("problem"):
        cause = next(outcome.problem for outcome in outcomes if outcome.problem)
        yield (f"Left out {counted(len(failed), 'photo')}: {listed(failed)}. {cause} See photos.csv.")
    if astray := photos("outside"):
        yield f"Some marks lie wholly outside {listed(astray)}, so no clean patches were taken there."
    if rescaled := photos("rescaled"):
        yield f"Annotated at another size, and scaled to fit: {listed(rescaled)}."
    if turned := photos("guessed_frame"):
        yield (
            f"EXIF turns {listed(turned)}, and the marks were taken to be on the upright photo. "
            "If the contact sheet shows them astray, give --unrotated."
        )
    names = {name for outcome in outcomes for name in outcome.names}
    if unknown := renaming.new_names.keys() - {"background", *map(name_key, names)}:
        yield f"--map names {listed(sorted(unknown))}, but the classes are {listed(sorted(names), 12)}."
    if unnamed := sorted(name for name in names if is_value(name) and renaming.renamed(name) == name):
        yield f"Nothing names {listed(unnamed, 12)}: give --map '{unnamed[0]}=NAME,...'."
    cut = Counter(key for outcome in outcomes for key in {patch.key for patch in outcome.patches})
    marked = {new for name in names if (new := renaming.renamed(name))}
    if barren := sorted(name for name in marked if class_key(name) not in cut):
        yield f"No patch shows {listed(barren)} alone and covers enough. Try a smaller --size or --coverage."
    if rare := sorted(name for name in marked if 0 < cut[class_key(name)] < _FEWEST_PHOTOS):
        yield (
            f"Fewer than {_FEWEST_PHOTOS} photos gave patches of {listed(rare)}, which no study can split. "
            "Leave such a class out, or join it to another, with --map."
        )
    if renaming.sound and class_key(renaming.sound) not in cut:
        yield "There are no clean patches."
    widths = [width for outcome in outcomes for width in outcome.box_widths]
    if widths and median(widths) > _WIDEST_BOX * size:
        yield (
            f"Most boxes are {median(widths):.0f} pixels or more across, so a patch of {size} may miss the "
            "damage in them. Try a larger --size."
        )
