"""`cut`."""

import sys
from typing import Any

from pavesearch.cli.options import Commands, add_command
from pavesearch.cli.predict import RENAMINGS, read_pairs


def cut(photos: str, out: str, mapping: list[str], **options: Any) -> None:
    """Cut photos with boxes or masks into labelled patches.

    It reads Pascal VOC, YOLO, COCO and masks, and writes a folder for each class, which `run` takes as DATA.
    """
    from pavesearch.data.annotations import cutting
    from pavesearch.data.text import counted

    given = {name: value for name, value in options.items() if value is not None}
    try:
        result = cutting.cut(photos, out, mapping=read_pairs(mapping), **given)
    except KeyboardInterrupt:
        raise KeyboardInterrupt("Nothing was written.") from None
    patches, source = sum(result.counts.values()), cutting.FORMATS[result.format]
    print(f"{result.out}: {patches:,} patches from {counted(result.photos, 'photo')} ({source}).")
    for name, count in result.counts.items():
        print(f"{count:9,}  {name}")
    print(f"Check them by eye in {result.contact_sheet}.")
    for note in result.notes:
        print(note, file=sys.stderr)


def add_to(commands: Commands) -> None:
    parser = add_command(commands, cut)
    parser.add_argument("photos", metavar="PHOTOS", help="a folder of photos, with their annotations")
    parser.add_argument("--out", metavar="DIR", required=True, help="a new or empty folder")
    parser.add_argument("--size", type=int, metavar="N", help="a patch's side in pixels (default: 128)")
    parser.add_argument("--annotations", metavar="PATH", help="their folder or COCO file, if it is elsewhere")
    parser.add_argument(
        "--format", help="voc, yolo, coco or masks (default: the one that covers most photos)"
    )
    parser.add_argument(
        "--map",
        dest="mapping",
        help="rename classes or mask values; OLD= leaves out, OLD=background counts as sound pavement",
        **RENAMINGS,
    )
    parser.add_argument(
        "--coverage", type=float, metavar="SHARE", help="of a patch that must be marked (default: 0.01)"
    )
    parser.add_argument(
        "--negatives",
        type=int,
        metavar="N",
        help="the most clean patches from a photo (default: as many as show damage, at least 2)",
    )
    parser.add_argument(
        "--assume-clean", action="store_true", help="a photo without annotation has no damage"
    )
    parser.add_argument("--unrotated", action="store_true", help="the annotation tool ignored EXIF rotation")
