"""SPD-Mani-Net's sizes and training settings, and the paper's as presets."""

from pydantic import BaseModel, ConfigDict, Field, PositiveInt


class NetSettings(BaseModel):
    """How a net is built and trained.

    Attributes
    ----------
    sizes
        Each BiMap's output size. One that is not below its input is skipped, so any list serves
        any cap. By default there are two, ending at two more than twice the classes.
    shrink_last
        Whether a shrinkage layer also follows the last BiMap.
    margin
        Of the contrastive loss. By default 2.5 times the batch's mean distance, so that the push
        between classes slightly outweighs the pull within them, whatever the data's scale.
    epochs, patience
        Training ends after ``epochs``, or ``patience`` of them without a held-out gain.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    sizes: tuple[PositiveInt, ...] | None = Field(default=None, min_length=1, max_length=20)
    gamma: float = Field(default=0.01, ge=0, lt=1)
    shrink_last: bool = True
    margin: float | None = Field(default=None, gt=0)
    learning_rate: float = Field(default=1.0, gt=0)
    batch_size: int = Field(default=100, ge=4, le=10_000)
    epochs: int = Field(default=30, ge=1, le=10_000)
    patience: int = Field(default=10, ge=1)
    seed: int = Field(default=0, ge=0, lt=2**32)

    def layer_sizes(self, n_channels: int, n_classes: int) -> list[int]:
        """Return the input's size, and then each BiMap's output."""
        last = 2 * n_classes + 2
        sizes = [n_channels]
        for size in self.sizes or (round((n_channels * last) ** 0.5), last):
            if size < sizes[-1]:
                sizes.append(size)
        return sizes if len(sizes) > 1 else [n_channels, n_channels]


_PAPER = {"margin": 5, "learning_rate": 0.01, "batch_size": 50, "epochs": 100, "patience": 100}


def _paper(*sizes: int, **more: float) -> NetSettings:
    return NetSettings.model_validate({"sizes": sizes, **_PAPER, **more})


PRESETS = {
    "default": NetSettings(),
    "synthetic": _paper(25, 20, 10, gamma=0.01, shrink_last=False),
    "two-class-60": _paper(50, 40, 30, 20, 6, gamma=0.1),
    "two-class-22": _paper(19, 16, 13, 10, 6, gamma=0.1),
    "four-class-60": _paper(40, 10, gamma=0.01),
    "four-class-22": _paper(15, 10, gamma=0.01),
}
