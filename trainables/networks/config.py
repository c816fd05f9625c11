"""The keys of `params` that shape a network."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, JsonValue

from trainables.common.data import Spaces
from trainables.common.settings import Count, Positive, SettingError, Settings, suggest
from trainables.networks.convolutions import Convolutions
from trainables.networks.factory import LayerFactory
from trainables.networks.layers import ACTIVATIONS

NATURE_CNN = [(32, 8, 4), (64, 4, 2), (64, 3, 1)]
SMALL_CNN = [(16, 3, 1)]


def _activation(value: Any) -> str:
    if (name := str(value).lower()) not in ACTIVATIONS:
        raise ValueError(f"unknown activation '{value}'. {suggest(name, ACTIVATIONS)}")
    return name


def _class_name(value: Any) -> str | None:
    if value is not None and not (isinstance(value, str) and ":" in value):
        raise ValueError(f"must be module:attribute, as in networks:MyExtractor, not {value!r}")
    return value


ActivationName = Annotated[str, BeforeValidator(_activation)]


class NetworkParams(Settings):
    activation_fn: ActivationName = "relu"
    layer_norm: bool = False
    ortho_init: bool = False
    output_init: Positive | None = None
    features_extractor_class: Annotated[str | None, BeforeValidator(_class_name)] = None
    features_extractor_kwargs: dict[str, JsonValue] | None = None

    # For images and grids only.
    conv_layers: list[tuple[Count, Count, Count]] | None = None
    features_dim: Count = 512
    pixel_scale: Positive = 255.0
    center_pixels: bool = False

    def convolved(self, spaces: Spaces) -> tuple[int, ...]:
        """The shape of the convolutions' input, or () if there are none."""
        if self.features_extractor_class:
            return ()
        return spaces.grid.image if spaces.grid and self.conv_layers else spaces.image

    def resolve(self, spaces: Spaces) -> Self:
        """These settings with the default `conv_layers` for this environment filled in."""
        if not (image := self.convolved(spaces)):
            if self.conv_layers and not self.features_extractor_class:
                raise SettingError(
                    ("conv_layers",),
                    "needs images, or a Box with rows and columns, and this environment has none. "
                    "Remove it.",
                )
            return self
        candidates = [NATURE_CNN, SMALL_CNN, []] if self.conv_layers is None else [self.conv_layers]
        for layers in candidates:
            if Convolutions(image, layers, LayerFactory()).outputs:
                return self.model_copy(update={"conv_layers": layers})
        _, height, width = image
        raise SettingError(
            ("conv_layers",),
            f"these layers leave nothing of a {height}x{width} image. "
            "Use fewer layers, or smaller kernels or strides.",
        )
