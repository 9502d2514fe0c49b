"""What a user must be told about a set of findings."""

from dataclasses import dataclass, field

from pavesearch.data.text import counted, listed
from pavesearch.predict.card import Card
from pavesearch.predict.photos import Finding

UNLIKE_SHARE = 0.5  # our choice; of images like the training data, about a tenth are flagged
_ADVICE = "Another surface, light or resolution can ruin a model: check it with `pavesearch evaluate`."


def unlike_notice(unlike: int, count: int, advice: str = _ADVICE) -> list[str]:
    if unlike <= UNLIKE_SHARE * count:
        return []
    return [f"{unlike:,} of {counted(count, 'image')} look unlike the training data. {advice}".rstrip()]


def size_notice(odd: int, card: Card) -> list[str]:
    if not (odd and card.patches):
        return []
    usual = "{} x {}".format(*card.patches.median)
    return [f"{counted(odd, 'image')} had another size than the training patches (about {usual} pixels)."]


@dataclass
class Summary:
    photos: int = 0
    tiles: int = 0
    patches: int = 0
    unlike_patches: int = 0
    odd_patches: int = 0
    unlike_photos: list[str] = field(default_factory=list)
    problems: dict[str, str] = field(default_factory=dict)

    def add(self, finding: Finding) -> None:
        if finding.problem:
            self.problems[finding.path] = finding.problem
        elif finding.tiled:
            self.photos += 1
            self.tiles += len(finding.labels)
            if sum(finding.unlike) > UNLIKE_SHARE * len(finding.unlike):
                self.unlike_photos.append(finding.path)
        else:
            self.patches += 1
            self.unlike_patches += sum(finding.unlike)
            self.odd_patches += finding.odd_size

    def notices(self, card: Card) -> list[str]:
        notices = size_notice(self.odd_patches, card) + unlike_notice(self.unlike_patches, self.patches)
        if self.unlike_photos:
            notices.append(
                f"Most tiles of {listed(self.unlike_photos)} look unlike the training data. {_ADVICE}"
            )
        if self.problems:
            notices.append(
                f"{counted(len(self.problems), 'file')} could not be classified: "
                f"{listed(list(self.problems))}. {next(iter(self.problems.values()))} "
                "The `problem` column gives each cause."
            )
        return notices
