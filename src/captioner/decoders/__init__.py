"""Language models that turn an image's features and saliency into words."""

from captioner.decoders.attention import AttentionDecoder
from captioner.decoders.base import Decoder
from captioner.decoders.boosted import BoostedDecoder

DECODERS: dict[str, type[Decoder]] = {"soft": AttentionDecoder, "guided": AttentionDecoder, "boosted": BoostedDecoder}
